// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {SignedMath} from "@openzeppelin/contracts/utils/math/SignedMath.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {AsyncVault} from "../../../src/AsyncVault.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {ArenaTest} from "../utils/ArenaTest.sol";

/// @notice The invariants. `Promises.t.sol` states each in a sentence, and every check names the one that it serves.
enum Promise {
    NoHindsight,
    NoCustody,
    ExitNeedsNobody,
    LedgerNotBalance,
    FairFlows,
    NothingHidden,
    FlatCost,
    Solvency,
    NoFreeRoundTrip
}

/// @notice The states that a campaign must reach for its passing to mean anything.
enum Reach {
    Traded,
    Railed,
    Voided,
    Carried,
    LateMark,
    Skip,
    Halt,
    ScoredUnapproved,
    VaultFill,
    IndexFill,
    FundedIndexExit,
    Allocation,
    Recall,
    Gift,
    Cancel,
    Claim,
    RoundTrip,
    Refusal
}

/// @notice The campaign's own account of what was signed, sealed, requested and given, kept apart from the contracts'.
abstract contract Ghosts is ArenaTest {
    uint256 internal constant ASSETS = 5;
    uint256 internal constant ONE = 1e18;
    /// @dev A side of a pool, and also the unit that it takes in: dollars for deposits, shares for redemptions.
    uint256 internal constant DEPOSITS = 0;
    uint256 internal constant REDEMPTIONS = 1;

    struct Ticket {
        uint32 round;
        uint224 amount;
    }

    /// @dev A vault or the index, as its depositors see it.
    struct Pool {
        uint256[2] owed; // dollars and shares that wait for a fill or a claim
        uint256[2] donated;
        mapping(uint32 round => uint256[2]) requested;
        mapping(address account => uint256) shares;
        mapping(address account => Ticket[][2]) tickets;
    }

    struct Sealed {
        bool exists;
        uint40 sealedAt;
        uint16[ASSETS] weights;
    }

    /// @dev A vault as a trading record, replayed through boundary `through`.
    struct Record {
        address owner;
        address trader;
        uint64 agentId;
        uint16 maxLegBps;
        uint16 maxDailyLossBps;
        bool approved;
        uint32 lastSealed;
        uint32 through;
        uint32 openRound;
        uint32 entryMark;
        uint32 day;
        uint32 scored;
        uint32 scoreSum;
        bool holding;
        uint16[ASSETS] weights;
        uint256 priceAfterFee;
        uint256 dayOpenPrice;
        uint256[ASSETS] donatedTokens;
        mapping(uint32 round => Sealed) decisions;
        mapping(uint32 boundary => uint256) sharePrices;
    }

    mapping(AsyncVault pool => Pool) internal poolOf;
    mapping(StrategyVault vault => Record) internal recordOf;
    mapping(address account => uint256) internal walletOf;
    mapping(uint32 boundary => uint256[]) internal signedPrices;
    mapping(uint32 boundary => uint32) internal resolvedTo;
    uint32 internal newestMark;
    bool internal marketHalted;

    address[] internal depositors;
    address[] internal keys;
    /// @dev Where the last call acted. The checks between calls look there, and those that end a run look everywhere.
    AsyncVault internal lastPool;
    address internal lastAccount;
    mapping(Reach state => uint256) internal reached;

    bytes32 private transient _dice;

    /// @dev Each action draws all of its choices from one fuzzed word, so they are uniform rather than mostly extreme.
    modifier seeded(bytes32 seed) {
        _dice = seed;
        _;
    }

    function _roll(uint256 sides) internal returns (uint256) {
        _dice = keccak256(abi.encode(_dice));
        return uint256(_dice) % sides;
    }

    function _chance(uint256 percent) internal returns (bool) {
        return _roll(100) < percent;
    }

    /// @dev A few wei one time in four, where rounding matters most.
    function _someDollars() internal returns (uint256) {
        return 1 + _roll(_chance(25) ? 1_000 : 200_000e18);
    }

    /// @dev All, a few wei, or anything between.
    function _partOf(uint256 whole) internal returns (uint256) {
        if (_chance(35)) return whole;
        return 1 + _roll(_chance(20) && whole > 1_000 ? 1_000 : whole);
    }

    function _someVault() internal returns (StrategyVault vault) {
        lastPool = vault = vaults[_roll(vaults.length)];
    }

    function _somePool() internal returns (AsyncVault) {
        return _chance(30) ? lastPool = index : _someVault();
    }

    function _someDepositor() internal returns (address) {
        return lastAccount = depositors[_roll(depositors.length)];
    }

    function _someKey() internal returns (address) {
        return keys[_roll(keys.length)];
    }

    function _round() internal view returns (uint32) {
        return SafeCast.toUint32((block.timestamp - GENESIS) / ROUND);
    }

    function _timeOf(uint32 boundary) internal pure returns (uint256) {
        return GENESIS + boundary * ROUND;
    }

    /// @return The signed mark that prices a boundary, or 0.
    function _pricedBy(uint32 boundary) internal view returns (uint32) {
        return marketHalted && boundary > newestMark ? newestMark : resolvedTo[boundary];
    }

    function _isResolved(uint32 boundary) internal view returns (bool) {
        return resolvedTo[boundary] != 0 || (marketHalted && boundary > newestMark && boundary <= _round());
    }

    function _refused(Promise promise_, address caller, address target, bytes memory data, string memory what)
        internal
    {
        vm.prank(caller);
        (bool accepted,) = target.call(data);
        _hold(promise_, !accepted, what);
        ++reached[Reach.Refusal];
    }

    /// @dev A ceiling that is the same in every round. `attacks/Index.t.sol` compares early and late rounds closely.
    function _cheap(uint256 gasBefore, uint256 ceiling, string memory what) internal view {
        _atMost(Promise.FlatCost, gasBefore - gasleft(), ceiling, what);
    }

    function _hold(Promise promise_, bool holds, string memory what) internal pure {
        if (!holds) _fail(promise_, what);
    }

    function _atMost(Promise promise_, uint256 value, uint256 limit, string memory what) internal pure {
        if (value > limit) _fail(promise_, string.concat(what, ": ", vm.toString(value), " > ", vm.toString(limit)));
    }

    function _same(Promise promise_, uint256 value, uint256 expected, string memory what) internal pure {
        if (value != expected) _near(promise_, value, expected, 0, what);
    }

    function _near(Promise promise_, uint256 value, uint256 expected, uint256 dust, string memory what) internal pure {
        if (SignedMath.abs(SafeCast.toInt256(value) - SafeCast.toInt256(expected)) <= dust) return;
        _fail(promise_, string.concat(what, ": ", vm.toString(value), ", expected ", vm.toString(expected)));
    }

    function _fail(Promise promise_, string memory what) private pure {
        string memory names =
            "NoHindsight NoCustody ExitNeedsNobody LedgerNotBalance FairFlows NothingHidden FlatCost Solvency NoFreeRoundTrip";
        revert(string.concat(vm.split(names, " ")[uint256(promise_)], ": ", what));
    }
}
