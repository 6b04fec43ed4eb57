// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Clones} from "@openzeppelin/contracts/proxy/Clones.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {Bytes} from "@openzeppelin/contracts/utils/Bytes.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {SignedMath} from "@openzeppelin/contracts/utils/math/SignedMath.sol";
import {AsyncVault} from "./AsyncVault.sol";
import {Agenda} from "./libraries/Agenda.sol";
import {Evidence, EvidenceLib} from "./libraries/Evidence.sol";
import {CASH, Leg, Legs, LegsLib, Position} from "./libraries/Legs.sol";
import {BPS, Boundary, MIN_SHARE_PRICE, Outcome, STAKE_HOLDER, STAKE_USD, WAD} from "./libraries/Types.sol";
import {Market} from "./Market.sol";
import {ValidationRegistry} from "./ValidationRegistry.sol";

/// @notice One agent's money and record. It scores its own rounds, so it is the agent's ERC-8004 validator.
/// @dev Each vault is a clone with no owner. The AIRunner takes it across each boundary in one transaction:
/// `settleEpoch` turns the ledger into dollars, scores the round and fills requests; `startEpoch` opens the next round;
/// `trade` moves the tokens to match. Mirrored by `agent/ledger/vault.py`.
contract StrategyVault is AsyncVault {
    using SafeCast for uint256;

    /// @notice A round's decision and the share price at the boundary that opens it, in one slot.
    struct Round {
        Legs legs;
        uint40 sealedAt;
        uint16 salt;
        Outcome outcome;
        bool crossed; // false for a boundary that was jumped, where nothing changed
        uint112 sharePrice;
    }

    /// @notice Fixed at launch, in the clone's code.
    struct Terms {
        uint64 agentId;
        uint32 launchRound;
        uint16 maxLegBps;
        uint16 maxDailyLossBps;
    }

    string public constant SCORE_TAG = "epochScore";
    uint256 private constant TERMS_BYTES = 16;

    address public immutable factory = msg.sender;
    address public immutable runner;
    ValidationRegistry public immutable validation;
    uint256 private immutable _assetCount;
    uint256 private immutable _floorSquared;

    Agenda private _agenda;
    Evidence private _evidence;

    /// @notice The whole book at the last boundary, after flows and before the fee.
    uint128 public totalManagedUSD;
    /// @notice The part of the book that is held as dollars.
    uint128 public tradableUSD;
    /// @notice The profit or loss that the last settlement realized, net of the fee.
    int136 public epochTradePnL;
    uint112 private _dayOpenPrice;
    /// @notice The open epoch's round, or 0.
    uint32 public epochRound;
    uint24 private _day;
    Legs private _legs;
    uint128 private _firstUnits; // apart from the others, so that a position of one leg needs no slot of its own
    uint128[3] private _otherUnits;

    mapping(uint32 round => Round) private _rounds;
    mapping(uint32 round => bytes32) public rationaleHashOf;

    event EpochSettled(uint32 indexed round, int256 returnWad, uint256 sharePrice);
    event EpochStarted(uint32 indexed round, Outcome outcome);
    event DecisionVoided(uint32 indexed round);
    event PriceRequested(uint32 indexed boundary);

    error NotFactory(address caller);
    error NotRunner(address caller);
    error AlreadySealed(uint32 round);

    modifier onlyRunner() {
        _requireRunner();
        _;
    }

    constructor(Market market_, ValidationRegistry validation_, address runner_) ERC20("", "") AsyncVault(market_) {
        validation = validation_;
        // slither-disable-next-line missing-zero-check the factory passes the runner that it has just made
        runner = runner_;
        _assetCount = market_.assetCount();
        _floorSquared = EvidenceLib.floorSquared(market_.roundLength());
    }

    /// @notice Called once, by the factory, which sends the stake in the same transaction.
    function initialize() external {
        if (msg.sender != factory) revert NotFactory(msg.sender);
        totalManagedUSD = tradableUSD = STAKE_USD.toUint128();
        _mint(STAKE_HOLDER, STAKE_USD);
    }

    /// @notice Records the next round's decision for good, and opens the validation request that will hold its score.
    /// @dev The request needs the identity's approval, which its owner can revoke. The answer needs none, so the owner
    /// can stop new decisions but can keep no result off the record.
    function seal(uint32 round, Leg[] calldata legs, string calldata rationaleURI, bytes32 rationaleHash)
        external
        onlyRunner
    {
        market.requireSealable(round);
        if (round == _agenda.lastSealed) revert AlreadySealed(round);
        Terms memory fixedTerms = terms();
        Round storage record = _rounds[round];
        record.legs = LegsLib.pack(legs, _assetCount, fixedTerms.maxLegBps);
        (record.sealedAt, record.outcome) = (block.timestamp.toUint40(), Outcome.Sealed);
        rationaleHashOf[round] = rationaleHash;
        _agenda.bookDecision(round);

        // Nobody knows the hash before the transaction is public. A rival who then takes it first is stepped over.
        bytes32 requestHash = requestHashOf(round);
        while (validation.isRequested(requestHash)) {
            ++record.salt;
            requestHash = requestHashOf(round);
        }
        validation.validationRequest(address(this), fixedTerms.agentId, rationaleURI, requestHash);
    }

    /// @notice Has the share price recorded at the next boundary even if the vault is idle there. Anyone may ask.
    function requestPrice() external {
        emit PriceRequested(_bookNextBoundary());
    }

    /// @notice Realizes the position at a boundary, records the share price, scores the round and fills requests.
    /// @dev The arguments of this and the next two functions are what `nextStep` returned.
    function settleEpoch(uint32 boundary, Boundary state) external onlyRunner {
        uint256 bookUSD = tradableUSD;
        if (!_legs.isCash()) bookUSD += market.valueOf(boundary, _position());
        uint112 price = Math.min(Math.mulDiv(bookUSD, WAD, totalSupply()), type(uint112).max).toUint112();
        Round storage record = _rounds[boundary];
        (record.crossed, record.sharePrice) = (true, price);

        if (epochRound != 0) {
            // An epoch that was carried over a skipped boundary has realized part of its result already.
            int256 earlier = _agenda.crossed == epochRound ? int256(0) : epochTradePnL;
            epochTradePnL = SafeCast.toInt136(earlier + bookUSD.toInt256() - uint256(totalManagedUSD).toInt256());
            if (!_carries(state)) _close(boundary, price);
        }
        _agenda.cross(boundary);

        if (boundary <= _agenda.lastRequested) {
            (uint256 depositedUSD, uint256 paidUSD) = _fill(boundary, bookUSD, bookUSD);
            bookUSD = bookUSD + depositedUSD - paidUSD;
        }
        totalManagedUSD = tradableUSD = bookUSD.toUint128();
    }

    /// @notice Opens the round at a real mark, unless the daily-loss rail forces cash. Anywhere else a decision is void.
    function startEpoch(uint32 boundary, Boundary state) external onlyRunner {
        Round storage record = _rounds[boundary];
        if (state == Boundary.Marked) {
            bool tripped = _checkDailyLoss(boundary, record.sharePrice);
            if (record.outcome == Outcome.Sealed) {
                record.outcome = tripped && !record.legs.isCash() ? Outcome.Railed : Outcome.Traded;
            }
            (epochRound, _agenda.epochEnd) = (boundary, boundary + 1);
            emit EpochStarted(boundary, record.outcome);
            return;
        }
        if (_carries(state)) (, _agenda.epochEnd) = market.resolve(boundary);
        else _agenda.epochEnd = 0;
        if (record.outcome == Outcome.Sealed) {
            record.outcome = Outcome.Void;
            emit DecisionVoided(boundary);
        }
    }

    /// @notice Trades into the round's legs, back into the legs that a skip carries, or else into cash.
    function trade(uint32 boundary, Boundary state) external onlyRunner {
        Legs wanted = CASH;
        if (_rounds[boundary].outcome == Outcome.Traded) wanted = _rounds[boundary].legs;
        else if (_carries(state)) wanted = _legs;
        if (wanted.isCash() && _legs.isCash()) return;

        // slither-disable-next-line reentrancy-no-eth the Market and its tokens call no vault
        (Position memory bought, uint256 cashUSD) = market.swap(boundary, _position(), wanted, totalManagedUSD);
        (_legs, _firstUnits, tradableUSD) = (wanted, bought.units[0], cashUSD.toUint128());
        for (uint256 i = 1; wanted.has(i); ++i) {
            _otherUnits[i - 1] = bought.units[i];
        }
    }

    /// @return boundary The next boundary that this vault must cross, or 0.
    /// @return state How it is priced. `Pending` means that there is nothing to do yet.
    function nextStep() external view returns (uint32 boundary, Boundary state) {
        boundary = _agenda.next();
        if (boundary == 0) return (0, Boundary.Pending);
        if (_legs.isCash() && _rounds[boundary].outcome == Outcome.None) {
            return (boundary, boundary <= market.currentRound() ? Boundary.Unneeded : Boundary.Pending);
        }
        (state,) = market.resolve(boundary);
    }

    /// @notice Whether nothing is left to settle up to `boundary`, which must have been reached.
    function isSettledThrough(uint32 boundary) external view returns (bool) {
        uint32 next = _agenda.next();
        return next == 0 || next > boundary;
    }

    function roundOf(uint32 round) external view returns (Round memory) {
        return _rounds[round];
    }

    function lastSealedRound() external view returns (uint32) {
        return _agenda.lastSealed;
    }

    /// @notice The tokens of an asset that are on the ledger. Tokens sent here are not.
    function accountedHoldings(uint8 asset_) external view returns (uint256) {
        uint256 place = _legs.find(asset_);
        return place == LegsLib.MAX_LEGS ? 0 : _position().units[place];
    }

    /// @notice The dollars behind one share at the last boundary crossed, as a WAD.
    function sharePrice() public view returns (uint256) {
        return _agenda.crossed == 0 ? WAD : _rounds[_agenda.crossed].sharePrice;
    }

    function terms() public view returns (Terms memory) {
        // forge-lint: disable-start(unsafe-typecast) each cast cuts one field out of what the factory packed
        uint128 packed = uint128(bytes16(Clones.fetchCloneArgs(address(this))));
        return Terms({
            agentId: uint64(packed >> 64),
            launchRound: uint32(packed >> 32),
            maxLegBps: uint16(packed >> 16),
            maxDailyLossBps: uint16(packed)
        });
        // forge-lint: disable-end(unsafe-typecast)
    }

    /// @notice The record's running totals. They count rounds from the first boundary after launch.
    function evidence() public view returns (Evidence memory totals) {
        totals = _evidence;
        if (totals.through == 0) totals.through = terms().launchRound + 1;
    }

    /// @notice The hash of a sealed round's validation request.
    function requestHashOf(uint32 round) public view returns (bytes32) {
        Round storage record = _rounds[round];
        return keccak256(abi.encode(address(this), round, rationaleHashOf[round], record.sealedAt, record.salt));
    }

    /// @notice The agent's name, which is kept in the clone's code, after the terms.
    function name() public view override returns (string memory) {
        return string(Bytes.slice(Clones.fetchCloneArgs(address(this)), TERMS_BYTES));
    }

    function symbol() public pure override returns (string memory) {
        return "mtlAGENT";
    }

    function totalAssets() public view override returns (uint256) {
        return totalManagedUSD;
    }

    function filledThrough() public view override returns (uint32) {
        return _agenda.crossed;
    }

    function _bookNextBoundary() internal override returns (uint32 boundary) {
        boundary = market.currentRound() + 1;
        _agenda.bookRequest(boundary);
    }

    function _isRuined() internal view override returns (bool) {
        return sharePrice() < MIN_SHARE_PRICE;
    }

    function _close(uint32 boundary, uint256 price) private {
        uint32 round = epochRound;
        epochRound = 0;
        uint256 openPrice = _rounds[round].sharePrice;
        int256 returnWad = openPrice == 0 ? int256(0) : (price * WAD / openPrice).toInt256() - 1e18;
        emit EpochSettled(round, returnWad, price);

        Evidence memory totals = evidence();
        totals.add(boundary, returnWad, _floorSquared);
        if (!_legs.isCash()) totals.lastPositionRound = round;
        // With no decision, the epoch only paid the fee for leaving a position: evidence, but no request to answer.
        bool decided = _rounds[round].outcome != Outcome.None;
        uint8 score = SafeCast.toUint256(SignedMath.min(SignedMath.max(50 + returnWad / 1e16, 0), 100)).toUint8();
        if (decided) (totals.decided, totals.scoreSum) = (totals.decided + 1, totals.scoreSum + score);
        _evidence = totals;
        if (decided) validation.validationResponse(requestHashOf(round), score, "", bytes32(0), SCORE_TAG);
    }

    /// @dev A loss past the rail, since the UTC day's first share price, forces cash for the rest of that day. The round
    /// right after the loss is forced too when it falls on the next day, or a round of a day or more would escape.
    function _checkDailyLoss(uint32 boundary, uint112 price) private returns (bool tripped) {
        uint24 day = (market.timeOf(boundary) / 1 days).toUint24();
        bool lost = price < _dayOpenPrice && price * BPS < _dayOpenPrice * (BPS - terms().maxDailyLossBps);
        tripped = lost && (day == _day || !_legs.isCash());
        if (day != _day) (_day, _dayOpenPrice) = (day, price);
    }

    /// @dev A position held over a skipped boundary stays open until the next real mark, so no loss is erased.
    function _carries(Boundary state) private view returns (bool) {
        return state == Boundary.Skipped && !_legs.isCash();
    }

    function _position() private view returns (Position memory position) {
        (position.legs, position.units[0]) = (_legs, _firstUnits);
        for (uint256 i = 1; position.legs.has(i); ++i) {
            position.units[i] = _otherUnits[i - 1];
        }
    }

    function _requireRunner() private view {
        if (msg.sender != runner) revert NotRunner(msg.sender);
    }
}
