// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {console} from "forge-std/console.sol";
import {StackConfig} from "../../../script/Stack.sol";
import {AsyncVault} from "../../../src/AsyncVault.sol";
import {Legs} from "../../../src/libraries/Legs.sol";
import {Batch} from "../../../src/libraries/Requests.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {Promise, Reach} from "./Ghosts.sol";
import {StrangerHandler} from "./StrangerHandler.sol";

/// @notice One campaign that holds all nine invariants, so that each of them sees every call.
/// @dev Each is checked in the handlers, as a call returns, and here, against the state that the call left.
contract PromisesTest is StrangerHandler {
    /// @dev By this many runs, a campaign that has missed one of the `Reach` states fails.
    uint256 private constant RUNS_TO_REACH_ALL = 50;

    bytes4[] private _actions;

    function setUp() public override {
        super.setUp();
        tokens = market.tokens();
        keys = [operator, owner, trader, makeAddr("second owner"), makeAddr("second trader")];
        depositors =
            [depositor, makeAddr("second depositor"), makeAddr("third depositor"), makeAddr("fourth depositor")];
        _enter(10_000, 10_000);
        _enter(10_000, 100);
        _enter(5_000, 300);
        (lastPool, lastAccount) = (index, depositor);

        _weigh(this.playRound.selector, 5);
        _weigh(this.sealDecision.selector, 6);
        _weigh(this.wait.selector, 3);
        _weigh(this.loseReporters.selector, 1);
        _weigh(this.mendGap.selector, 3);
        _weigh(this.settleVault.selector, 6);
        _weigh(this.settleIndex.selector, 2);
        _weigh(this.rebalance.selector, 6);
        _weigh(this.launchAgent.selector, 1);
        _weigh(this.actAsOwner.selector, 6);
        _weigh(this.requestDeposit.selector, 10);
        _weigh(this.requestRedeem.selector, 9);
        _weigh(this.cancelDeposit.selector, 5);
        _weigh(this.claim.selector, 17);
        _weigh(this.transferShares.selector, 2);
        _weigh(this.roundTrip.selector, 1);
        _weigh(this.donate.selector, 5);
        _weigh(this.giveInIndexName.selector, 2);
        _weigh(this.reachForMoney.selector, 4);
        _weigh(this.tamperWithDecision.selector, 4);
        _weigh(this.tamperWithMarket.selector, 2);
        targetContract(address(this));
        targetSelector(FuzzSelector({addr: address(this), selectors: _actions}));
        targetSender(stranger);
    }

    /// @dev Two invariants are about calls rather than state, so the handlers alone check them:
    /// 7. FlatCost: every call stays under a gas ceiling that is the same in every round.
    /// NoFreeRoundTrip: nobody who enters and leaves while prices stand still takes out more than they put in.
    function invariant_EveryPromiseHolds() external view {
        _checkAll(lastPool, lastAccount);
    }

    function afterInvariant() external {
        _tally();
        _exitNeedsNobody();
    }

    function _config() internal view override returns (StackConfig memory config) {
        config = super._config();
        config.reporters = new address[](3);
        for (uint256 i; i < 3; ++i) {
            config.reporters[i] = vm.addr(reporterKeys[i]);
        }
        // A run is only some dozens of rounds long, and the index should be invested for most of them.
        (config.quorum, config.minEpochs) = (2, 3);
    }

    function _checkAll(AsyncVault pool, address account) private view {
        _noCustody(pool, account);
        _fairFlows(pool, account);
        if (pool == index) return _indexIsSolvent();
        StrategyVault vault = StrategyVault(address(pool));
        _noHindsight(vault);
        _ledgerNotBalance(vault);
        _nothingHidden(vault);
        _vaultIsSolvent(vault);
    }

    /// @notice 1. A decision is sealed before its price exists, stays as sealed, and is traded at that price.
    function _noHindsight(StrategyVault vault) private view {
        Record storage record = recordOf[vault];
        Sealed storage decision = record.decisions[record.lastSealed];
        StrategyVault.Round memory round = vault.roundOf(record.lastSealed);
        _same(Promise.NoHindsight, round.sealedAt, decision.sealedAt, "time of sealing");
        uint16[ASSETS] memory weights = decision.weights;
        Legs legs = round.legs;
        for (uint256 i = legs.count(); i > 0; --i) {
            weights[legs.assetAt(i - 1)] ^= legs.sizeAt(i - 1);
        }
        _same(Promise.NoHindsight, weights[0] | weights[1] | weights[2] | weights[3] | weights[4], 0, "sealed legs");
    }

    /// @notice 2. A depositor's dollars and shares change only by that depositor's own acts, and no key sets a price.
    function _noCustody(AsyncVault pool, address account) private view {
        _same(Promise.NoCustody, usd.balanceOf(account), walletOf[account], "a depositor's dollars");
        _same(Promise.NoCustody, pool.balanceOf(account), poolOf[pool].shares[account], "a depositor's shares");
    }

    /// @notice 3. From any state, with every key and reporter gone, depositors alone get all of their money out.
    function _exitNeedsNobody() private {
        lastAccount = depositor;
        _outwaitGrace();
        if (!marketHalted) _halt();
        for (uint256 step; step < 2; ++step) {
            vm.warp(_timeOf(_round() + 1));
            _catchUp();
            for (uint256 i; i <= vaults.length; ++i) {
                AsyncVault pool = i == vaults.length ? AsyncVault(index) : vaults[i];
                for (uint256 j; j < depositors.length; ++j) {
                    if (step == 0) _leave(pool, depositors[j]);
                    else _takeEverything(pool, depositors[j]);
                }
            }
        }
    }

    /// @notice 4. A share price follows from sealed decisions and signed prices alone, whatever tokens were sent.
    function _ledgerNotBalance(StrategyVault vault) private view {
        Record storage record = recordOf[vault];
        uint256 price = record.sharePrices[record.through];
        _near(Promise.LedgerNotBalance, vault.convertToAssets(ONE), price, 1 + price / 1e15, "a share's worth");
    }

    /// @notice 5. A request waits whole for the boundary after it, is filled at that boundary's share price however late,
    /// and leaves that price as it was for the other holders.
    function _fairFlows(AsyncVault pool, address account) private view {
        Ticket[][2] storage tickets = poolOf[pool].tickets[account];
        uint32 next = _round() + 1;
        for (uint256 side; side < 2; ++side) {
            uint256 count = tickets[side].length;
            if (count == 0 || tickets[side][count - 1].round != next) continue;
            uint256 pending = (side == DEPOSITS ? pool.pendingDepositRequest : pool.pendingRedeemRequest)(next, account);
            _same(Promise.FairFlows, pending, tickets[side][count - 1].amount, "pending before its boundary");
        }
    }

    /// @notice 6. Whatever its owner does, a vault settles, and every round that it played is on the record with its score.
    function _nothingHidden(StrategyVault vault) private view {
        Record storage record = recordOf[vault];
        address[] memory validators = new address[](1);
        validators[0] = address(vault);
        (uint64 count, uint8 mean) = stack.validation.getSummary(record.agentId, validators, "");
        _same(Promise.NothingHidden, count, record.scored, "rounds on the record");
        if (count != 0) _same(Promise.NothingHidden, mean, record.scoreSum / count, "mean score");
    }

    /// @notice Solvency: without its donations, a vault or the index holds all that its ledger and its claims add up to.
    function _vaultIsSolvent(StrategyVault vault) private view {
        _holdsWhatItOwes(vault, vault.tradableUSD() + _dollarsOwedToIndex(vault));
        Record storage record = recordOf[vault];
        if (!record.holding) return;
        uint16[ASSETS] memory weights = record.weights;
        for (uint8 asset; asset < ASSETS; ++asset) {
            if (weights[asset] == 0) continue;
            uint256 expected = vault.accountedHoldings(asset) + record.donatedTokens[asset];
            _same(Promise.Solvency, tokens[asset].balanceOf(address(vault)), expected, "tokens held");
        }
    }

    function _indexIsSolvent() private view {
        _holdsWhatItOwes(index, index.cashUSD());
        StrategyVault[] memory held = index.holdings();
        for (uint256 i; i < held.length; ++i) {
            (uint256 shares,,) = index.holdingOf(held[i]);
            uint256 donated = poolOf[held[i]].shares[address(index)];
            _atMost(Promise.Solvency, shares + donated, held[i].balanceOf(address(index)), "vault shares owed");
        }
    }

    function _holdsWhatItOwes(AsyncVault pool, uint256 otherUSD) private view {
        Pool storage ghost = poolOf[pool];
        uint256 dollars = otherUSD + ghost.owed[DEPOSITS] + ghost.donated[DEPOSITS];
        _atMost(Promise.Solvency, dollars, usd.balanceOf(address(pool)), "dollars owed");
        uint256 shares = ghost.owed[REDEMPTIONS] + ghost.donated[REDEMPTIONS];
        _atMost(Promise.Solvency, shares, pool.balanceOf(address(pool)), "shares owed");
    }

    function _dollarsOwedToIndex(StrategyVault vault) private view returns (uint256) {
        (, uint256 recalling, uint256 allocatingUSD) = index.holdingOf(vault);
        if (recalling + allocatingUSD == 0) return 0;
        uint32 boundary = index.openBoundary();
        if (recordOf[vault].through < boundary) return allocatingUSD;
        (, Batch memory batch) = vault.batchesOf(boundary);
        return recalling == 0 ? 0 : recalling * batch.returned / batch.requested;
    }

    function _takeEverything(AsyncVault pool, address account) private {
        _claimAll(pool, account, REDEMPTIONS);
        uint256 left = pool.balanceOf(account) + pool.maxDeposit(account) + pool.maxRedeem(account);
        _same(Promise.ExitNeedsNobody, left, 0, "left behind");
        _checkAll(pool, account);
    }

    /// @dev State is reset for each run, so the campaign's totals are kept in the environment. `-vv` prints them.
    function _tally() private {
        string[] memory names = vm.split(
            "Traded Railed Voided Carried LateMark Skip Halt ScoredUnapproved VaultFill IndexFill FundedIndexExit "
            "Allocation Recall Gift Cancel Claim RoundTrip Refusal",
            " "
        );
        uint256 runs = _addToTally("Runs", 1);
        for (uint256 i; i <= uint256(type(Reach).max); ++i) {
            uint256 total = _addToTally(names[i], reached[Reach(i)]);
            assertTrue(total != 0 || runs < RUNS_TO_REACH_ALL, string.concat("never reached: ", names[i]));
        }
    }

    function _addToTally(string memory name, uint256 count) private returns (uint256 total) {
        string memory key = string.concat("METTLE_REACHED_", name);
        total = vm.envOr(key, uint256(0)) + count;
        // forge-lint: disable-next-line(unsafe-cheatcode) only this process sees it
        vm.setEnv(key, vm.toString(total));
        console.log(name, total);
    }

    /// @dev Forge picks among the listed selectors evenly, so one that is listed more often is called more often.
    function _weigh(bytes4 action, uint256 percent) private {
        for (uint256 i; i < percent; ++i) {
            _actions.push(action);
        }
    }
}
