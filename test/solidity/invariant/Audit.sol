// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {AsyncVault} from "../../../src/AsyncVault.sol";
import {Batch} from "../../../src/libraries/Requests.sol";
import {Boundary, Outcome} from "../../../src/libraries/Types.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {Ghosts, Promise, Reach} from "./Ghosts.sol";

/// @notice Settles, and compares each boundary crossed with what a stranger would compute.
/// @dev The stranger's share price comes from weights and signed prices alone. It knows nothing of balances, flows or the
/// time of settlement, so a vault that agrees with it is moved by none of them.
abstract contract Audit is Ghosts {
    uint256 private constant FEE_BPS = 10;
    /// @dev Tokens round to a wei, which is worth up to 6e7 wei of dollars here, in a book of ten dollars or more.
    uint256 private constant SHARE_PRICE_DUST = 1e8;
    /// @dev The index rounds once for each holding.
    uint256 private constant PAYOUT_DUST = 16;

    /// @dev `usd` dollars, give or take `dust`, stand behind `shares` shares.
    struct Worth {
        uint256 usd;
        uint256 shares;
        uint256 dust;
    }

    function _settleVaults(StrategyVault[] memory list, uint256 maxSteps) internal {
        vm.prank(lastAccount);
        uint256 gasBefore = gasleft();
        uint256 steps = runner.settle(list, maxSteps);
        _cheap(gasBefore, 20_000 + list.length * 60_000 + steps * 750_000, "gas to settle");

        for (uint256 i; i < list.length; ++i) {
            uint32 crossed = list[i].filledThrough();
            if (crossed <= recordOf[list[i]].through || maxSteps == type(uint256).max) _checkNotStuck(list[i]);
            _replay(list[i], crossed);
        }
    }

    /// @return ready Whether the index can take a call, which it cannot while a holding is short of its open boundary.
    /// @return boundary The boundary that the next call will settle, or 0.
    /// @return worth What the index was worth there.
    function _indexDue() internal view returns (bool ready, uint32 boundary, Worth memory worth) {
        boundary = index.openBoundary();
        if (boundary == 0 || boundary > _round()) return (true, 0, worth);
        StrategyVault[] memory held = index.holdings();
        for (uint256 i; i < held.length; ++i) {
            if (!held[i].isSettledThrough(boundary)) return (false, 0, worth);
        }
        return (true, boundary, _indexWorthAt(boundary));
    }

    function _settleIndex() internal returns (bool) {
        (bool ready, uint32 boundary, Worth memory before) = _indexDue();
        if (boundary == 0) return ready;
        vm.prank(lastAccount);
        uint256 gasBefore = gasleft();
        index.settle();
        _cheap(gasBefore, 200_000 + vaults.length * 250_000, "gas to settle the index");

        (uint256 depositedUSD, uint256 paidUSD) = _auditIndexFill(boundary, before);
        Worth memory left = _indexWorthAt(boundary);
        uint256 dust = before.dust + left.dust;
        _near(Promise.FairFlows, left.usd + paidUSD, before.usd + depositedUSD, dust, "index worth after flows");
        return true;
    }

    function _auditIndexFill(uint32 boundary, Worth memory worth) internal returns (uint256, uint256) {
        if (boundary == 0) return (0, 0);
        (Batch memory deposits, Batch memory redemptions) = _auditFill(index, boundary, worth);
        if (deposits.requested + redemptions.requested != 0) ++reached[Reach.IndexFill];
        return (deposits.requested, redemptions.returned);
    }

    function _indexWorthAt(uint32 boundary) internal view returns (Worth memory worth) {
        (worth.usd, worth.shares) = (index.cashUSD(), index.totalSupply());
        StrategyVault[] memory held = index.holdings();
        for (uint256 i; i < held.length; ++i) {
            (uint256 shares, uint256 recalling, uint256 allocatingUSD) = index.holdingOf(held[i]);
            uint256 price = _sharePriceAt(recordOf[held[i]], boundary);
            worth.usd += allocatingUSD + (shares + recalling) * price / ONE;
            // A share price is cut to 18 decimals, so each whole share can be a wei out.
            worth.dust += (shares + recalling + price) / ONE + allocatingUSD / price + 4;
        }
    }

    /// @dev `runner.settle` turns a vault's revert into an event. A vault left with work to do is that case.
    function _checkNotStuck(StrategyVault vault) private {
        (uint32 next, Boundary state) = vault.nextStep();
        if (state != Boundary.Pending) {
            vm.prank(address(runner));
            (bool ran, bytes memory reason) = address(runner).call(abi.encodeCall(runner.advance, (vault, 1_000)));
            _hold(Promise.NothingHidden, ran, string.concat("settlement failed with ", vm.toString(reason)));
            _hold(Promise.NothingHidden, false, "settlement stopped short");
        }
        _hold(Promise.ExitNeedsNobody, !_isResolved(next) || next == 0, "a vault waits at a resolved boundary");
    }

    function _replay(StrategyVault vault, uint32 crossed) private {
        Record storage record = recordOf[vault];
        for (uint32 boundary = record.through + 1; boundary <= crossed; ++boundary) {
            record.through = boundary;
            StrategyVault.Round memory round = vault.roundOf(boundary);
            if (round.crossed) {
                _auditBoundary(vault, boundary, round);
                _auditVaultFill(vault, boundary, round.sharePrice, boundary == crossed);
                continue;
            }
            uint256[2] storage requested = poolOf[vault].requested[boundary];
            _same(Promise.FairFlows, requested[DEPOSITS] + requested[REDEMPTIONS], 0, "requests at a jumped boundary");
            _hold(Promise.NoHindsight, !record.decisions[boundary].exists, "a sealed round was jumped");
            _hold(Promise.NothingHidden, !record.holding || _pricedBy(boundary) > boundary, "a position was jumped");
        }
    }

    function _auditBoundary(StrategyVault vault, uint32 boundary, StrategyVault.Round memory round) private {
        Record storage record = recordOf[vault];
        Sealed storage decision = record.decisions[boundary];
        uint32 mark = _pricedBy(boundary);
        bool needsPrice = record.holding || decision.exists;
        _hold(Promise.FairFlows, !needsPrice || _isResolved(boundary), "a boundary was crossed without its price");

        uint256 price = round.sharePrice;
        uint256 expected = record.holding ? _valueAt(record, mark) : record.priceAfterFee;
        _near(Promise.LedgerNotBalance, price, expected, SHARE_PRICE_DUST + expected / 1e10, "share price");
        (record.sharePrices[boundary], record.priceAfterFee, record.entryMark) = (price, price, mark);

        Outcome outcome = decision.exists ? Outcome.Void : Outcome.None;
        if (record.holding && mark > boundary) {
            ++reached[Reach.Carried];
        } else {
            _auditScore(vault, record, price);
            if (needsPrice && mark == boundary) outcome = _open(record, boundary, price);
            else _reweigh(record, [uint16(0), 0, 0, 0, 0]);
        }
        _same(Promise.NoHindsight, uint256(round.outcome), uint256(outcome), "what became of the decision");
        if (outcome == Outcome.Void) ++reached[Reach.Voided];
    }

    function _open(Record storage record, uint32 boundary, uint256 price) private returns (Outcome outcome) {
        Sealed storage decision = record.decisions[boundary];
        uint16[ASSETS] memory wanted = decision.weights;
        if (decision.exists) outcome = Outcome.Traded;
        if (_railTrips(record, boundary, price) && _total(wanted) != 0) {
            outcome = Outcome.Railed;
            delete wanted;
        }
        if (decision.exists) ++reached[outcome == Outcome.Railed ? Reach.Railed : Reach.Traded];
        record.priceAfterFee = price - price * _reweigh(record, wanted) * FEE_BPS / 1e8;
        record.openRound = boundary;
    }

    function _railTrips(Record storage record, uint32 boundary, uint256 price) private returns (bool) {
        uint32 day = SafeCast.toUint32(_timeOf(boundary) / 1 days);
        bool lost = price * 10_000 < record.dayOpenPrice * (10_000 - record.maxDailyLossBps);
        if (day == record.day) return lost;
        (record.day, record.dayOpenPrice) = (day, price);
        return lost && record.holding;
    }

    function _reweigh(Record storage record, uint16[ASSETS] memory wanted) private returns (uint256 turnoverBps) {
        uint16[ASSETS] memory held = record.weights;
        for (uint256 i; i < ASSETS; ++i) {
            turnoverBps += wanted[i] > held[i] ? wanted[i] - held[i] : held[i] - wanted[i];
        }
        if (turnoverBps != 0) (record.weights, record.holding) = (wanted, _total(wanted) != 0);
    }

    function _auditScore(StrategyVault vault, Record storage record, uint256 price) private {
        uint32 round = record.openRound;
        record.openRound = 0;
        if (!record.decisions[round].exists) return;

        // Whole percents, cut toward zero.
        uint256 ratio = price * ONE / record.sharePrices[round];
        uint256 score =
            ratio >= ONE ? Math.min(50 + (ratio - ONE) / 1e16, 100) : Math.saturatingSub(50, (ONE - ratio) / 1e16);
        (,, uint8 response,,,) = stack.validation.getValidationStatus(vault.requestHashOf(round));
        _same(Promise.NothingHidden, response, score, "score");
        (record.scored, record.scoreSum) = (record.scored + 1, record.scoreSum + response);
        if (!record.approved) ++reached[Reach.ScoredUnapproved];
    }

    /// @param isLatest Whether the ledger still stands at this boundary, so that its book is known to the wei.
    function _auditVaultFill(StrategyVault vault, uint32 boundary, uint256 price, bool isLatest) private {
        (Batch memory ins, Batch memory outs) = _auditFill(vault, boundary, Worth({usd: price, shares: ONE, dust: 1}));
        if (ins.requested + outs.requested == 0) return;
        ++reached[Reach.VaultFill];
        if (!isLatest) return;
        uint256 book = vault.totalAssets() + outs.returned - ins.requested;
        uint256 supply = vault.totalSupply() + outs.requested - ins.returned;
        _atMost(Promise.NoFreeRoundTrip, ins.returned * book, ins.requested * supply, "rounding for a depositor");
        _atMost(Promise.NoFreeRoundTrip, outs.returned * supply, outs.requested * book, "rounding for a leaver");
    }

    function _auditFill(AsyncVault pool, uint32 boundary, Worth memory worth)
        private
        returns (Batch memory ins, Batch memory outs)
    {
        (ins, outs) = pool.batchesOf(boundary);
        Pool storage ghost = poolOf[pool];
        _book(ghost, boundary, DEPOSITS, ins);
        _book(ghost, boundary, REDEMPTIONS, outs);
        (uint256 low, uint256 high) = (worth.usd - worth.dust, worth.usd + worth.dust);
        if (ins.requested != 0) {
            _atMost(Promise.FairFlows, ins.returned, ins.requested * worth.shares / low, "too many shares");
            _atMost(Promise.FairFlows, ins.requested * worth.shares / high, ins.returned, "too few shares");
        }
        if (outs.requested != 0) {
            _atMost(Promise.FairFlows, outs.returned, outs.requested * high / worth.shares, "paid too much");
            _atMost(
                Promise.FairFlows, outs.requested * low / worth.shares, outs.returned + PAYOUT_DUST, "paid too little"
            );
        }
    }

    /// @dev Turns the depositors' part of a batch into what they may claim. The rest of the batch is the index's.
    function _book(Pool storage ghost, uint32 boundary, uint256 side, Batch memory batch) private {
        uint256 requested = ghost.requested[boundary][side];
        if (requested == 0) return;
        _atMost(Promise.FairFlows, requested, batch.requested, "requests missing from their batch");
        ghost.owed[side] -= requested;
        ghost.owed[1 - side] += requested * batch.returned / batch.requested;
    }

    function _valueAt(Record storage record, uint32 mark) private view returns (uint256) {
        uint16[ASSETS] memory weights = record.weights;
        uint256 growth = (10_000 - _total(weights)) * ONE;
        for (uint256 i; i < ASSETS; ++i) {
            if (weights[i] != 0) {
                growth += weights[i] * ONE * signedPrices[mark][i] / signedPrices[record.entryMark][i];
            }
        }
        return record.priceAfterFee * growth / (10_000 * ONE);
    }

    /// @dev Nothing changed at a boundary that was jumped.
    function _sharePriceAt(Record storage record, uint32 boundary) private view returns (uint256) {
        while (record.sharePrices[boundary] == 0) --boundary;
        return record.sharePrices[boundary];
    }

    function _total(uint16[ASSETS] memory weights) private pure returns (uint256) {
        return uint256(weights[0]) + weights[1] + weights[2] + weights[3] + weights[4];
    }
}
