// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AIRunner} from "../../../src/AIRunner.sol";
import {AllocationController} from "../../../src/AllocationController.sol";
import {Outcome} from "../../../src/libraries/Types.sol";
import {Market} from "../../../src/Market.sol";
import {ReporterQuorum} from "../../../src/ReporterQuorum.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @notice Ways to forge, edit or block a record in a plain arena.
contract RecordAttacksTest is UnitTest {
    StrategyVault private _vault;
    uint256 private _agentId;

    function setUp() public override {
        super.setUp();
        _vault = _launch();
        _agentId = _vault.terms().agentId;
    }

    function test_TraderWhoSeesThePrice_CannotSeal() public {
        uint256 closedAt = market.timeOf(1) - 1 minutes;
        vm.warp(closedAt);
        _expect(Market.SealingClosed.selector, abi.encode(1, closedAt));
        _sealFor(1, METH);

        _mark(_reachBoundary());
        _expect(Market.NotNextRound.selector, abi.encode(1, 2));
        _sealFor(1, METH);
    }

    function test_TraderWhoSeesThePrice_CannotChangeADecision() public {
        _sealFor(1, METH);
        _expect(StrategyVault.AlreadySealed.selector, abi.encode(1));
        _sealFor(1, FBTC);

        _mark(_reachBoundary());
        _expect(Market.NotNextRound.selector, abi.encode(1, 2));
        _sealFor(1, FBTC);
        _settle();
        assertGt(_vault.accountedHoldings(METH), 0);
    }

    function test_TraderWhoSeesThePrice_CannotDropADecision() public {
        _sealFor(1, METH);
        _mark(_reachBoundary());
        _movePrice(METH, -2_000);
        _mark(_reachBoundary());

        // Nothing is settled yet. The trader tries a skip, and its owner takes away the vault's approval.
        _expect(Market.AlreadyResolved.selector, abi.encode(1));
        market.skip(1, 1);
        vm.prank(owner);
        stack.identity.approve(address(0), _agentId);
        vm.warp(block.timestamp + 30 days);

        _settle();
        assertEq(uint8(_vault.roundOf(1).outcome), uint8(Outcome.Traded));
        _assertRecord(1, 30);
    }

    function test_SkippedBoundary_ErasesNoLoss() public {
        _sealFor(1, METH);
        _cross();
        _reachBoundary();
        _movePrice(METH, -2_000);
        _mark(_reachBoundary());
        market.skip(2, 2);
        _settle();
        _assertRecord(1, 30);
    }

    function test_RivalWhoTakesTheRequestHashFirst_BlocksNothing() public {
        // The rival reads the pending transaction, so it knows the hash exactly.
        uint256 before = vm.snapshot();
        _sealFor(1, METH);
        bytes32 taken = _vault.requestHashOf(1);
        vm.revertTo(before);
        vm.startPrank(stranger);
        stack.validation.validationRequest(stranger, stack.identity.register(), "", taken);
        stack.validation.validationResponse(taken, 0, "", 0, "epochScore");
        vm.stopPrank();

        _sealFor(1, METH);
        assertNotEq(_vault.requestHashOf(1), taken);
        _cross();
        _movePrice(METH, 1_100);
        _cross();
        _assertRecord(1, 60);
    }

    function test_LookAlikeVault_CannotPostScoresThatCount() public {
        // The same code, name and agent id as the real one.
        StrategyVault fake = StrategyVault(makeAddr("look-alike"));
        vm.etch(address(fake), address(_vault).code);
        vm.prank(owner);
        stack.validation.validationRequest(address(fake), _agentId, "", "perfect");
        vm.prank(address(fake));
        stack.validation.validationResponse("perfect", 100, "", 0, "epochScore");

        _assertRecord(0, 0);
        assertFalse(stack.factory.isOfficialVault(address(fake)));
        _expect(AIRunner.NotOfficialVault.selector, abi.encode(fake));
        runner.postYield(fake);
        _expect(AllocationController.NotOfficialVault.selector, abi.encode(fake));
        vm.prank(operator);
        index.allocate(_only(fake));
    }

    function test_ReporterSignature_CannotBeReplayedForAnotherRound() public {
        vm.warp(market.timeOf(2));
        // Observed at the right time for round 2, so that only the signature can refuse it.
        bytes memory proof = _proof(1, block.timestamp, prices);
        _assertUnsigned(market, 2, proof);
    }

    function test_ReporterSignature_CannotBeReplayedForAnotherMarket() public {
        bytes memory args = abi.encode(stack.reporters, stack.factory, _config().symbols, GENESIS, ROUND, 10);
        Market other = Market(vm.deployCode("Market.sol:Market", args));
        bytes memory proof = _proof(_reachBoundary(), market.timeOf(1), prices);
        market.mark(1, proof);
        _assertUnsigned(other, 1, proof);
    }

    function test_ReporterSignature_CannotBeReplayedOnAnotherChain() public {
        bytes memory proof = _proof(_reachBoundary(), market.timeOf(1), prices);
        vm.chainId(5003);
        _assertUnsigned(market, 1, proof);
    }

    function test_ReporterSignature_CannotBeCountedTwice() public {
        address reporter = vm.addr(REPORTER_KEY);
        ReporterQuorum both =
            ReporterQuorum(vm.deployCode("ReporterQuorum.sol", abi.encode(_list(reporter, stranger), 2)));
        bytes[] memory signatures = new bytes[](2);
        signatures[0] = signatures[1] = _sign(REPORTER_KEY, both.digestOf(address(this), 1, 0, prices));
        _expect(ReporterQuorum.SignersNotAscending.selector, abi.encode(reporter));
        both.verify(1, abi.encode(0, prices, signatures));
    }

    function _sealFor(uint32 round, uint8 asset) private {
        vm.prank(trader);
        runner.runEpochAI(_vault, round, _legs(asset, 10_000), "", "why");
    }

    /// @dev A signature over anything else recovers to an address that is no reporter's.
    function _assertUnsigned(Market target, uint32 boundary, bytes memory proof) private {
        (bool accepted, bytes memory reason) = address(target).call(abi.encodeCall(target.mark, (boundary, proof)));
        assertFalse(accepted);
        // forge-lint: disable-next-line(unsafe-typecast) an error starts with its selector
        assertEq(bytes4(reason), ReporterQuorum.NotReporter.selector);
    }

    function _assertRecord(uint256 rounds, uint256 meanScore) private view {
        (uint64 count, uint8 mean) = stack.validation.getSummary(_agentId, _list(address(_vault)), "");
        assertEq(count, rounds);
        assertEq(mean, meanScore);
    }
}
