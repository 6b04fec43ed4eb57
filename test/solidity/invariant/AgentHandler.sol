// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Leg} from "../../../src/libraries/Legs.sol";
import {Boundary} from "../../../src/libraries/Types.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {Promise, Reach} from "./Ghosts.sol";
import {MarketHandler} from "./MarketHandler.sol";

/// @notice Traders, the agents' owners and the index's operator.
abstract contract AgentHandler is MarketHandler {
    uint256 private constant MAX_VAULTS = 5;

    StrategyVault[] private _ascending;

    /// @notice A round as it should go: decisions, then the boundary, its mark and, as a rule, settlement.
    function playRound(bytes32 seed) external seeded(seed) {
        for (uint256 i; i < vaults.length; ++i) {
            if (_chance(60)) _decide(vaults[i]);
        }
        _nextMark(true);
        if (_chance(80)) _settleVaults(vaults, type(uint256).max);
    }

    function sealDecision(bytes32 seed) external seeded(seed) {
        _decide(_someVault());
    }

    /// @notice A trader tries to seal late or twice, or to drive the vault; another key tries to seal.
    function tamperWithDecision(bytes32 seed) external seeded(seed) {
        StrategyVault vault = _someVault();
        (address key, uint32 round, uint256 trick) = (recordOf[vault].trader, _round() + 1, _roll(6));
        if (trick == 0) {
            bytes[3] memory steps = [
                abi.encodeCall(vault.settleEpoch, (round - 1, Boundary.Unneeded)),
                abi.encodeCall(vault.startEpoch, (round, Boundary.Halted)),
                abi.encodeCall(vault.trade, (round - 1, Boundary.Marked))
            ];
            return _refused(Promise.NoHindsight, key, address(vault), steps[_roll(3)], "a trader drove the vault");
        }
        if (trick == 1) key = stranger;
        else if (trick == 2) round += 1;
        else if (trick == 3 || _canSeal(vault)) round -= 1;
        bytes memory data = abi.encodeCall(runner.runEpochAI, (vault, round, _legs(METH, 1), "", bytes32(0)));
        _refused(Promise.NoHindsight, key, address(runner), data, "a decision out of turn");
    }

    /// @notice An owner does one of the things that an owner can.
    function actAsOwner(bytes32 seed) external seeded(seed) {
        StrategyVault vault = _someVault();
        Record storage record = recordOf[vault];
        uint256 act = record.approved ? _roll(12) : 0;
        vm.startPrank(record.owner);
        if (act <= 1) {
            record.approved = act == 0;
            stack.identity.approve(record.approved ? address(vault) : address(0), record.agentId);
        } else if (act == 2) {
            address buyer = _someKey();
            stack.identity.transferFrom(record.owner, buyer, record.agentId);
            (record.owner, record.approved) = (buyer, false);
        } else if (act <= 5) {
            runner.setTrader(vault, record.trader = _someKey());
        } else if (act <= 8) {
            _flatter(vault, record);
        } else if (runner.yieldPostedAt(vault) != vault.filledThrough()) {
            uint256 gasBefore = gasleft();
            runner.postYield(vault);
            _cheap(gasBefore, 400_000, "gas to post the yield");
        }
        vm.stopPrank();
    }

    function launchAgent(bytes32 seed) external seeded(seed) {
        if (vaults.length == MAX_VAULTS || _chance(90)) return;
        _enter(SafeCast.toUint16(1 + _roll(10_000)), SafeCast.toUint16(1 + _roll(1_000)));
    }

    /// @notice A stranger recalls, or the operator allocates to most of the vaults.
    function rebalance(bytes32 seed) external seeded(seed) {
        lastPool = index;
        for (uint256 i; i < vaults.length; ++i) {
            if (!vaults[i].isSettledThrough(_round())) return;
        }
        _settleIndex();
        bool recalls = marketHalted || _chance(40);
        StrategyVault[] memory candidates = _chance(75) ? _ascending : new StrategyVault[](1);
        if (candidates.length == 1) candidates[0] = vaults[_roll(vaults.length)];

        uint256 worthUSD = index.totalAssets();
        vm.prank(recalls ? stranger : operator);
        uint256 gasBefore = gasleft();
        bool changed = recalls ? index.recall() : index.allocate(candidates);
        _cheap(gasBefore, 150_000 + vaults.length * 400_000, "gas to rebalance");
        if (!changed) return;
        ++reached[recalls ? Reach.Recall : Reach.Allocation];
        _same(Promise.NoCustody, index.totalAssets(), worthUSD, "index worth after a rebalance");
    }

    function _enter(uint16 maxLegBps, uint16 maxDailyLossBps) internal {
        StrategyVault vault = _launch(maxLegBps, maxDailyLossBps);
        Record storage record = recordOf[vault];
        (record.owner, record.trader, record.approved) = (owner, trader, true);
        (record.maxLegBps, record.maxDailyLossBps) = (maxLegBps, maxDailyLossBps);
        (record.agentId, record.through) = (vault.terms().agentId, _round());
        record.priceAfterFee = record.sharePrices[_round()] = ONE;

        _ascending.push(vault);
        for (uint256 i = _ascending.length - 1; i > 0 && _ascending[i - 1] > vault; --i) {
            (_ascending[i], _ascending[i - 1]) = (_ascending[i - 1], vault);
        }
    }

    function _nextMark(bool pricesMove) internal {
        vm.warp(_timeOf(_round() + 1) + _roll(10 minutes));
        if (!marketHalted) _report(_round(), pricesMove);
        if (_chance(60)) _skipGaps();
    }

    function _decide(StrategyVault vault) private {
        if (!_canSeal(vault)) return;
        Record storage record = recordOf[vault];
        uint32 round = _round() + 1;
        Leg[] memory legs = _someLegs(record);
        vm.prank(record.trader);
        uint256 gasBefore = gasleft();
        runner.runEpochAI(vault, round, legs, "", bytes32(uint256(round)));
        _cheap(gasBefore, record.lastSealed == 0 ? 450_000 : 240_000, "gas to seal");

        Sealed storage decision = record.decisions[round];
        (decision.exists, decision.sealedAt, record.lastSealed) = (true, SafeCast.toUint40(block.timestamp), round);
        for (uint256 i; i < legs.length; ++i) {
            decision.weights[legs[i].asset] = legs[i].sizeBps;
        }
    }

    /// @dev Mostly the agent's favourite asset at full size; otherwise cash, or up to four legs of any size.
    function _someLegs(Record storage record) private returns (Leg[] memory legs) {
        if (_chance(65)) return _legs(SafeCast.toUint8(record.agentId % ASSETS), record.maxLegBps);
        legs = new Leg[](_roll(5));
        uint256 first = _roll(ASSETS);
        for (uint256 i; i < legs.length; ++i) {
            legs[i].asset = SafeCast.toUint8((first + i) % ASSETS);
            legs[i].sizeBps = SafeCast.toUint16(_partOf(Math.min(record.maxLegBps, 10_000 / legs.length)));
        }
    }

    /// @dev The owner gives itself a perfect score, or opens a request in the vault's name that nobody will answer.
    function _flatter(StrategyVault vault, Record storage record) private {
        bytes32 requestHash = bytes32(_roll(type(uint256).max));
        if (stack.validation.isRequested(requestHash)) return;
        address validator = _chance(50) ? record.owner : address(vault);
        stack.validation.validationRequest(validator, record.agentId, "", requestHash);
        if (validator == record.owner) stack.validation.validationResponse(requestHash, 100, "", 0, "epochScore");
    }

    function _canSeal(StrategyVault vault) private view returns (bool) {
        uint32 round = _round() + 1;
        bool inTime = block.timestamp < _timeOf(round) - SEAL_LEAD;
        return inTime && !marketHalted && recordOf[vault].approved && recordOf[vault].lastSealed != round;
    }
}
