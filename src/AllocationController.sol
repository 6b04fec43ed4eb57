// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {AsyncVault} from "./AsyncVault.sol";
import {Evidence, EvidenceLib} from "./libraries/Evidence.sol";
import {Batch} from "./libraries/Requests.sol";
import {MIN_SHARE_PRICE, STAKE_HOLDER, STAKE_USD, WAD} from "./libraries/Types.sol";
import {Market} from "./Market.sol";
import {StrategyVault} from "./StrategyVault.sol";

// slither-disable-start reentrancy-no-eth it calls only official vaults and the test dollar, and neither calls back

/// @notice The pooled index: an ordinary depositor of the vaults, which follows the evidence in their records.
/// @dev The owner only names candidates; the rule sets every amount, and money moves only to official vaults and back.
/// A redemption sets its slice of cash and vault shares aside as it is requested, so it is paid at the next boundary
/// however late that is settled. For that the books must be known, so the index has one boundary open at a time, and
/// a request first settles the one before. Mirrored by `agent/ledger/index.py`.
contract AllocationController is AsyncVault, Ownable2Step {
    using SafeCast for uint256;

    struct Holding {
        uint256 shares;
        uint256 recallingShares; // being redeemed at the open boundary
        uint256 allocatingUSD; // being deposited at the open boundary
    }

    enum Kind {
        Redeem, // `value` is the shares of one request
        Recall,
        Admit, // `value` is the vault's address
        Allocate // bit `i` of `value` says whether holding `i` was a candidate
    }

    struct Action {
        uint32 boundary;
        Kind kind;
        uint216 value;
    }

    /// @dev What the rule wants of each holding, in the order of `_vaults`.
    struct Plan {
        uint256[] weights;
        uint256[] targetsUSD;
        uint256 bandUSD;
    }

    uint256 public constant MAX_HOLDINGS = 16;
    uint256 public constant MAX_WEIGHT = 0.3e18;
    /// @notice Drift within this fraction of the index is left alone.
    uint256 public constant BAND = 0.02e18;
    /// @notice A vault must have held a position within this many rounds.
    uint256 public constant ACTIVITY_ROUNDS = 180;

    uint256 public immutable minEpochs;
    uint256 public immutable minScore;
    uint256 private immutable _floorSquared;

    /// @notice The boundary at which requests are waiting, the index's own or its depositors'; 0 when none is.
    uint32 public openBoundary;
    uint32 private _settledBoundary;
    uint256 public cashUSD;
    StrategyVault[] private _vaults;
    mapping(StrategyVault vault => Holding) public holdingOf;
    /// @notice All that has moved the holdings, in order, so that the index can be replayed after nodes drop its logs.
    Action[] public actions;

    event Allocated(uint32 indexed boundary, StrategyVault[] candidates, uint256[] weights);
    event Recalled(uint32 indexed boundary, uint256[] weights);
    event Settled(uint32 indexed boundary, uint256 cashUSD);

    error CandidatesNotAscending(StrategyVault candidate);
    error NotOfficialVault(StrategyVault vault);
    error TooManyHoldings();
    error VaultNotSettled(StrategyVault vault, uint32 boundary);
    error OwnerIsReporter(address owner);
    error CannotRenounce();

    constructor(Market market_, address owner_, uint256 minEpochs_, uint256 minScore_)
        ERC20("Mettle index", "mtlINDEX")
        AsyncVault(market_)
        Ownable(owner_)
    {
        _requireNotReporter(owner_);
        minEpochs = minEpochs_;
        minScore = minScore_;
        _floorSquared = EvidenceLib.floorSquared(market_.roundLength());
        cashUSD = STAKE_USD;
        _mint(STAKE_HOLDER, STAKE_USD);
        market_.faucet(address(this), STAKE_USD);
    }

    /// @notice Tops the candidates up to their targets at the next boundary, as far as cash goes. For the owner.
    /// @param candidates Official vaults in strictly ascending order. One becomes a holding once its weight passes the band.
    /// @return changed Whether anything happened, so that a call can tell if the transaction is worth sending.
    function allocate(StrategyVault[] calldata candidates) external onlyOwner returns (bool changed) {
        settle();
        changed = _dropEmptyHoldings();
        for (uint256 i; i < candidates.length; ++i) {
            if (i != 0 && candidates[i] <= candidates[i - 1]) revert CandidatesNotAscending(candidates[i]);
            if (_admit(candidates[i])) changed = true;
        }
        Plan memory plan = _plan();
        uint256 spendableUSD = Math.saturatingSub(cashUSD, _cashOwed(market.currentRound() + 1));
        uint256 named = 0;
        for (uint256 i; i < candidates.length; ++i) {
            uint256 place = _placeOf(candidates[i]);
            if (place == plan.targetsUSD.length) continue;
            named |= 2 ** place;
            uint256 amountUSD = Math.min(_shortfall(place, plan), spendableUSD);
            if (amountUSD == 0) continue;
            spendableUSD -= amountUSD;
            _allocate(candidates[i], amountUSD);
            changed = true;
        }
        if (changed) emit Allocated(_log(Kind.Allocate, named), candidates, plan.weights);
    }

    /// @notice Redeems what is over target at the next boundary, and all of a holding whose weight is zero. Anyone may.
    /// @return changed Whether anything happened.
    function recall() external returns (bool changed) {
        settle();
        Plan memory plan = _plan();
        for (uint256 i; i < plan.targetsUSD.length; ++i) {
            StrategyVault vault = _vaults[i];
            (uint256 shares, uint256 price) = (holdingOf[vault].shares, vault.sharePrice());
            if (plan.targetsUSD[i] != 0) {
                if (Math.mulDiv(shares, price, WAD) <= plan.targetsUSD[i] + plan.bandUSD) continue;
                shares -= plan.targetsUSD[i] * WAD / price;
            }
            if (_recall(vault, shares)) changed = true;
        }
        if (changed) emit Recalled(_log(Kind.Recall, 0), plan.weights);
    }

    /// @notice Collects from the vaults and fills the index's own requests, once the open boundary has passed. Anyone may.
    /// @dev The holdings must have been settled through that boundary, which anyone can do with `AIRunner.settle`.
    function settle() public {
        uint32 boundary = openBoundary;
        if (boundary == 0 || boundary > market.currentRound()) return;
        (openBoundary, _settledBoundary) = (0, boundary);

        uint256 investedUSD = 0;
        StrategyVault[] memory vaults = _vaults;
        for (uint256 i; i < vaults.length; ++i) {
            _requireSettled(vaults[i], boundary);
            uint256 shares = _collect(vaults[i], boundary);
            // `_bookNextBoundary` has had this price recorded whenever there are requests to fill with it.
            investedUSD += Math.mulDiv(shares, vaults[i].roundOf(boundary).sharePrice, WAD);
        }
        (uint256 depositedUSD, uint256 paidUSD) = _fill(boundary, cashUSD + investedUSD, cashUSD);
        cashUSD = cashUSD + depositedUSD - paidUSD;
        emit Settled(boundary, cashUSD);
    }

    function holdings() external view returns (StrategyVault[] memory) {
        return _vaults;
    }

    function actionCount() external view returns (uint256) {
        return actions.length;
    }

    /// @notice The fraction of the index that a vault's record earns, before scaling, as a WAD.
    /// @dev Reverts while the vault has a boundary left to settle, so that no loss can wait out of sight.
    function weightOf(StrategyVault vault) public view returns (uint256) {
        if (!market.factory().isOfficialVault(address(vault))) revert NotOfficialVault(vault);
        uint32 round = market.currentRound();
        _requireSettled(vault, round);
        if (vault.sharePrice() < MIN_SHARE_PRICE) return 0;
        Evidence memory evidence = vault.evidence();
        if (evidence.decided < minEpochs || evidence.scoreSum < minScore * evidence.decided) return 0;
        if (evidence.lastPositionRound == 0 || round > evidence.lastPositionRound + ACTIVITY_ROUNDS) return 0;
        // Plain returns flatter wild swings: +20% then -17% sums to a gain and compounds to a loss. Compounding costs
        // about `q`, so a record must earn more than that. This binds only where `q` is over 1.
        if (evidence.s <= SafeCast.toInt256(evidence.q)) return 0;
        int256 excess = evidence.strength(round, _floorSquared) - 1e18;
        return excess <= 0 ? 0 : Math.min(MAX_WEIGHT * SafeCast.toUint256(excess) / WAD, MAX_WEIGHT);
    }

    /// @notice The index's worth at the vaults' latest share prices.
    function totalAssets() public view override returns (uint256 totalUSD) {
        totalUSD = cashUSD;
        StrategyVault[] memory vaults = _vaults;
        for (uint256 i; i < vaults.length; ++i) {
            Holding memory holding = holdingOf[vaults[i]];
            uint256 shares = holding.shares + holding.recallingShares;
            totalUSD += holding.allocatingUSD + Math.mulDiv(shares, vaults[i].sharePrice(), WAD);
        }
    }

    function filledThrough() public view override returns (uint32) {
        return _settledBoundary;
    }

    function transferOwnership(address newOwner) public override {
        _requireNotReporter(newOwner);
        super.transferOwnership(newOwner);
    }

    function renounceOwnership() public pure override {
        revert CannotRenounce();
    }

    function _bookNextBoundary() internal override returns (uint32) {
        settle();
        StrategyVault[] memory vaults = _vaults;
        for (uint256 i; i < vaults.length; ++i) {
            vaults[i].requestPrice();
        }
        return _open();
    }

    /// @dev Takes the leaver's slice of each vault's shares, and of the cash on its way into each, rounded up. That pays
    /// the leaver whatever prices do, and leaves the weights of those who stay as they were.
    function _afterRedeemRequest(uint32 round, uint256 shares) internal override {
        _log(Kind.Redeem, shares);
        // Earlier leavers have taken their slices, so what is left belongs to the others.
        uint256 stayingShares = totalSupply() - _redemptions.batches[round].requested + shares;
        StrategyVault[] memory vaults = _vaults;
        for (uint256 i; i < vaults.length; ++i) {
            Holding memory holding = holdingOf[vaults[i]];
            _recall(vaults[i], Math.mulDiv(holding.shares, shares, stayingShares, Math.Rounding.Ceil));

            uint256 cancelledUSD = Math.mulDiv(holding.allocatingUSD, shares, stayingShares, Math.Rounding.Ceil);
            if (cancelledUSD == 0) continue;
            holdingOf[vaults[i]].allocatingUSD -= cancelledUSD;
            cashUSD += cancelledUSD;
            vaults[i].cancelDeposit(cancelledUSD, address(this), address(this));
        }
    }

    /// @dev Assumes that `settle` has just run, so that no earlier boundary is open.
    function _open() private returns (uint32 boundary) {
        openBoundary = boundary = market.currentRound() + 1;
    }

    /// @dev Opens the next boundary and records an action for it.
    function _log(Kind kind, uint256 value) private returns (uint32 boundary) {
        boundary = _open();
        actions.push(Action({boundary: boundary, kind: kind, value: value.toUint216()}));
    }

    function _allocate(StrategyVault vault, uint256 amountUSD) private {
        cashUSD -= amountUSD;
        holdingOf[vault].allocatingUSD += amountUSD;
        SafeERC20.forceApprove(asset, address(vault), amountUSD);
        vault.requestDeposit(amountUSD, address(this), address(this));
    }

    function _recall(StrategyVault vault, uint256 shares) private returns (bool) {
        if (shares == 0) return false;
        holdingOf[vault].shares -= shares;
        holdingOf[vault].recallingShares += shares;
        vault.requestRedeem(shares, address(this), address(this));
        return true;
    }

    /// @dev Books only what the index itself asked for: a stranger can add to a request made in its name.
    /// @return The shares held afterwards.
    function _collect(StrategyVault vault, uint32 boundary) private returns (uint256) {
        Holding memory holding = holdingOf[vault];
        if (holding.allocatingUSD == 0 && holding.recallingShares == 0) return holding.shares;
        (Batch memory deposits, Batch memory redemptions) = vault.batchesOf(boundary);
        if (holding.allocatingUSD != 0) {
            holding.shares += Math.mulDiv(holding.allocatingUSD, deposits.returned, deposits.requested);
            vault.claimDeposit(boundary, address(this), address(this));
        }
        if (holding.recallingShares != 0) {
            cashUSD += Math.mulDiv(holding.recallingShares, redemptions.returned, redemptions.requested);
            vault.claimRedeem(boundary, address(this), address(this));
        }
        holdingOf[vault] = Holding({shares: holding.shares, recallingShares: 0, allocatingUSD: 0});
        return holding.shares;
    }

    /// @dev A candidate joins even when there is no cash for it: it then scales the others down, and `recall` makes room.
    function _admit(StrategyVault vault) private returns (bool) {
        if (_placeOf(vault) != _vaults.length || weightOf(vault) <= BAND) return false;
        if (_vaults.length == MAX_HOLDINGS) revert TooManyHoldings();
        _vaults.push(vault);
        _log(Kind.Admit, uint160(address(vault)));
        return true;
    }

    function _dropEmptyHoldings() private returns (bool dropped) {
        StrategyVault[] memory vaults = _vaults;
        uint256 kept = 0;
        for (uint256 i; i < vaults.length; ++i) {
            Holding memory holding = holdingOf[vaults[i]];
            bool empty = holding.shares == 0 && holding.recallingShares == 0 && holding.allocatingUSD == 0;
            if (empty && weightOf(vaults[i]) <= BAND) dropped = true;
            else _vaults[kept++] = vaults[i];
        }
        for (; kept < vaults.length; ++kept) {
            _vaults.pop();
        }
    }

    function _plan() private view returns (Plan memory plan) {
        uint256 count = _vaults.length;
        (plan.weights, plan.targetsUSD) = (new uint256[](count), new uint256[](count));
        uint256 totalWeight = 0;
        for (uint256 i; i < count; ++i) {
            plan.weights[i] = weightOf(_vaults[i]);
            totalWeight += plan.weights[i];
        }
        uint256 totalUSD = totalAssets();
        uint256 stayingUSD = totalUSD - _slice(totalUSD, market.currentRound() + 1);
        for (uint256 i; i < count; ++i) {
            plan.targetsUSD[i] = stayingUSD * plan.weights[i] / Math.max(totalWeight, WAD);
        }
        plan.bandUSD = stayingUSD * BAND / WAD;
    }

    /// @return How far a holding is under its target, or 0 when that is within the band.
    function _shortfall(uint256 place, Plan memory plan) private view returns (uint256) {
        StrategyVault vault = _vaults[place];
        Holding memory holding = holdingOf[vault];
        uint256 heldUSD = Math.mulDiv(holding.shares, vault.sharePrice(), WAD) + holding.allocatingUSD;
        return plan.targetsUSD[place] > heldUSD + plan.bandUSD ? plan.targetsUSD[place] - heldUSD : 0;
    }

    /// @dev The leavers' slice of the cash, counting what is on its way into vaults.
    function _cashOwed(uint32 round) private view returns (uint256) {
        uint256 totalUSD = cashUSD;
        StrategyVault[] memory vaults = _vaults;
        for (uint256 i; i < vaults.length; ++i) {
            totalUSD += holdingOf[vaults[i]].allocatingUSD;
        }
        return _slice(totalUSD, round);
    }

    /// @dev The part of `amount` that belongs to those who leave at `round`, rounded up so that it is enough.
    function _slice(uint256 amount, uint32 round) private view returns (uint256) {
        return Math.mulDiv(amount, _redemptions.batches[round].requested, totalSupply(), Math.Rounding.Ceil);
    }

    /// @return place The vault's place among the holdings, or their number when it is not one.
    function _placeOf(StrategyVault vault) private view returns (uint256 place) {
        uint256 count = _vaults.length;
        while (place < count && _vaults[place] != vault) ++place;
    }

    function _requireSettled(StrategyVault vault, uint32 boundary) private view {
        if (!vault.isSettledThrough(boundary)) revert VaultNotSettled(vault, boundary);
    }

    function _requireNotReporter(address account) private view {
        if (market.priceSource().isReporter(account)) revert OwnerIsReporter(account);
    }
}

// slither-disable-end reentrancy-no-eth
