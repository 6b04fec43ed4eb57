// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AIRunner} from "../../../src/AIRunner.sol";
import {IdentityRegistry} from "../../../src/IdentityRegistry.sol";
import {Leg, LegsLib} from "../../../src/libraries/Legs.sol";
import {Outcome} from "../../../src/libraries/Types.sol";
import {Market} from "../../../src/Market.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {ValidationRegistry} from "../../../src/ValidationRegistry.sol";
import {UnitTest} from "../utils/UnitTest.sol";

contract AIRunnerTest is UnitTest {
    bytes32 private constant WHY = keccak256("why");
    StrategyVault private vault;
    StrategyVault private unofficial;

    function setUp() public override {
        super.setUp();
        vault = _launch(6_000, 10_000);
        unofficial = StrategyVault(stack.factory.implementation());
    }

    function test_RunEpochAI_SealsAndOpensAValidationRequest() public {
        assertEq(runner.lastDecision(vault).round, 0);
        Leg[] memory legs = _legs(FBTC, 6_000);
        bytes32 requestHash = keccak256(abi.encode(vault, 1, WHY, GENESIS, 0));
        vm.expectEmit();
        emit AIRunner.DecisionExecuted(vault, 1, legs, WHY);
        vm.expectEmit();
        emit ValidationRegistry.ValidationRequest(address(vault), 0, "ipfs://why", requestHash);
        vm.prank(trader);
        runner.runEpochAI(vault, 1, legs, "ipfs://why", WHY);

        AIRunner.Decision memory expected =
            AIRunner.Decision({round: 1, legs: legs, rationaleHash: WHY, sealedAt: GENESIS, outcome: Outcome.Sealed});
        assertEq(abi.encode(runner.lastDecision(vault)), abi.encode(expected));
        assertEq(vault.requestHashOf(1), requestHash);
    }

    function test_RunEpochAI_StepsOverATakenHash() public {
        vm.startPrank(stranger);
        uint256 rival = stack.identity.register();
        stack.validation.validationRequest(stranger, rival, "", keccak256(abi.encode(vault, 1, WHY, GENESIS, 0)));
        vm.startPrank(trader);
        runner.runEpochAI(vault, 1, _cash(), "", WHY);
        assertEq(vault.requestHashOf(1), keccak256(abi.encode(vault, 1, WHY, GENESIS, 1)));
    }

    function test_RunEpochAI_SeveralFitInOneTransaction() public {
        StrategyVault second = _launch();
        bytes[] memory calls = new bytes[](2);
        calls[0] = abi.encodeCall(AIRunner.runEpochAI, (vault, 1, _cash(), "", WHY));
        calls[1] = abi.encodeCall(AIRunner.runEpochAI, (second, 1, _cash(), "", WHY));
        _expect(AIRunner.NotTrader.selector, abi.encode(vault, this));
        runner.multicall(calls);
        vm.prank(trader);
        runner.multicall(calls);
        assertEq(vault.lastSealedRound() + second.lastSealedRound(), 2);
    }

    function test_RunEpochAI_RevertWhen_CallerNotTheTrader() public {
        vm.prank(owner);
        _expect(AIRunner.NotTrader.selector, abi.encode(vault, owner));
        runner.runEpochAI(vault, 1, _cash(), "", WHY);
    }

    function test_RunEpochAI_RevertWhen_AlreadySealed() public {
        _seal(vault, _cash());
        _refused(1, _legs(METH, 1), StrategyVault.AlreadySealed.selector, abi.encode(1));
    }

    function test_RunEpochAI_RevertWhen_RoundStarted() public {
        _reachBoundary();
        _refused(1, _cash(), Market.NotNextRound.selector, abi.encode(1, 2));
    }

    function test_RunEpochAI_RevertWhen_LegsBreakTheRules() public {
        _refused(1, _legs(METH, 6_001), LegsLib.SizeRailExceeded.selector, abi.encode(6_001, 6_000));
        _refused(1, _legs(5, 1), LegsLib.UnknownAsset.selector, abi.encode(5));
    }

    function test_RunEpochAI_RevertWhen_TheVaultLostItsApproval() public {
        vm.prank(owner);
        stack.identity.transferFrom(owner, stranger, 0);
        _refused(1, _cash(), ValidationRegistry.NotAuthorized.selector, abi.encode(0, vault));
        vm.prank(stranger);
        stack.identity.approve(address(vault), 0);
        _seal(vault, _cash());
    }

    function test_Settle_CrossesAtMostMaxSteps() public {
        for (uint256 i; i < 3; ++i) {
            _seal(vault, _legs(METH, 100));
            _mark(_reachBoundary());
        }
        assertEq(runner.settle(vaults, 0), 0);
        assertEq(runner.settle(vaults, 2), 2);
        assertEq(vault.filledThrough(), 2);
        assertEq(runner.settle(vaults, 9), 1);
        assertEq(runner.settle(vaults, 9), 0);
    }

    function test_Settle_WaitsForAMissingMark() public {
        _seal(vault, _legs(METH, 100));
        vm.warp(market.timeOf(2));
        _mark(2);
        assertEq(runner.settle(vaults, 9), 0);
        _mark(1);
        assertEq(runner.settle(vaults, 9), 2);
    }

    function test_Settle_ReportsAFailureAndGoesOn() public {
        _seal(vault, _cash());
        _mark(_reachBoundary());
        (vaults[0], vaults.push()) = (unofficial, vault);
        vm.expectEmit();
        emit AIRunner.SettlementFailed(
            unofficial, abi.encodeWithSelector(AIRunner.NotOfficialVault.selector, unofficial)
        );
        assertEq(runner.settle(vaults, 1), 1);
    }

    function testFuzz_Settle_NeverSucceedsIdlyForLackOfGas(uint256 gasLimit) public {
        _seal(vault, _legs(METH, 100));
        _mark(_reachBoundary());
        gasLimit = _bound(gasLimit, 20_000, 400_000);
        (bool done,) = address(runner).call{gas: gasLimit}(abi.encodeCall(AIRunner.settle, (vaults, 1)));
        assertEq(vault.filledThrough(), done ? 1 : 0);
    }

    function test_Settle_RevertWhen_ShortOfGas() public {
        _seal(vault, _legs(METH, 100));
        _mark(_reachBoundary());
        vm.expectRevert(AIRunner.NeedsMoreGas.selector);
        runner.settle{gas: 80_000}(vaults, 1);
    }

    function test_Advance_RevertWhen_CalledFromOutside() public {
        _expect(AIRunner.NotSelf.selector, abi.encode(this));
        runner.advance(vault, 1);
    }

    function test_SetTrader_ReplacesALeakedKey() public {
        vm.expectEmit();
        emit AIRunner.TraderSet(vault, stranger);
        vm.prank(owner);
        runner.setTrader(vault, stranger);
        assertEq(runner.traderOf(vault), stranger);
        _refused(1, _cash(), AIRunner.NotTrader.selector, abi.encode(vault, trader));
    }

    function test_SetTrader_FollowsTheIdentity() public {
        vm.startPrank(owner);
        stack.identity.transferFrom(owner, stranger, 0);
        _expect(AIRunner.NotAgentOwner.selector, abi.encode(vault, owner));
        runner.setTrader(vault, owner);
        vm.startPrank(stranger);
        runner.setTrader(vault, stranger);
    }

    function test_SetTrader_RevertWhen_ZeroOrAReporter() public {
        address reporter = vm.addr(REPORTER_KEY);
        vm.startPrank(owner);
        _expect(AIRunner.InvalidTrader.selector, abi.encode(0));
        runner.setTrader(vault, address(0));
        _expect(AIRunner.InvalidTrader.selector, abi.encode(reporter));
        runner.setTrader(vault, reporter);
    }

    function test_RevertWhen_VaultUnofficial() public {
        _expect(AIRunner.NotOfficialVault.selector, abi.encode(unofficial));
        runner.setTrader(unofficial, trader);
        _expect(AIRunner.NotOfficialVault.selector, abi.encode(unofficial));
        runner.postYield(unofficial);
        _expect(AIRunner.NotOfficialVault.selector, abi.encode(unofficial));
        runner.lastDecision(unofficial);
    }

    function test_PostYield_LeavesOnlyTheLatestFigureStanding() public {
        _seal(vault, _legs(METH, 5_000));
        _cross();
        vm.expectEmit();
        emit AIRunner.YieldPosted(vault, 1, 1e18);
        runner.postYield(vault);
        _movePrice(METH, -2_000);
        _cross();
        runner.postYield(vault);
        (uint64 count, int128 percent, uint8 decimals) =
            stack.reputation.getSummary(0, _list(address(runner)), "tradingYield", "sinceLaunch");
        assertEq(abi.encode(count, decimals), abi.encode(1, 16));
        assertApproxEqAbs(percent, -10.045e16, 1e3);
    }

    function test_PostYield_RevertWhen_NothingNew() public {
        _expect(AIRunner.NothingNewToPost.selector, abi.encode(vault));
        runner.postYield(vault);
        _seal(vault, _cash());
        _cross();
        runner.postYield(vault);
        _expect(AIRunner.NothingNewToPost.selector, abi.encode(vault));
        runner.postYield(vault);
    }

    function test_PostYield_CannotBeSilencedByAnApproval() public {
        vm.prank(owner);
        _expect(IdentityRegistry.IndependentAccount.selector, abi.encode(runner));
        stack.identity.setApprovalForAll(address(runner), true);
    }

    function _refused(uint32 round, Leg[] memory legs, bytes4 selector, bytes memory args) private {
        vm.prank(trader);
        _expect(selector, args);
        runner.runEpochAI(vault, round, legs, "", WHY);
    }
}
