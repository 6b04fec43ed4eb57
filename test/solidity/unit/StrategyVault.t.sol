// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AsyncVault} from "../../../src/AsyncVault.sol";
import {Evidence} from "../../../src/libraries/Evidence.sol";
import {Leg} from "../../../src/libraries/Legs.sol";
import {Boundary, Outcome} from "../../../src/libraries/Types.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @dev Each test starts in round 1, with a vault of $10,000 in cash and a daily-loss rail of 20%.
contract StrategyVaultTest is UnitTest {
    StrategyVault private vault;

    function setUp() public override {
        super.setUp();
        prices[METH] = 1_000e12;
        vault = _launch(10_000, 2_000);
        _fund(vault, 10_000e18);
    }

    function test_RevertWhen_CallerNotTheRunnerOrFactory() public {
        _expect(StrategyVault.NotFactory.selector, abi.encode(this));
        vault.initialize();
        _expect(StrategyVault.NotRunner.selector, abi.encode(this));
        vault.seal(2, _cash(), "", 0);
        _expect(StrategyVault.NotRunner.selector, abi.encode(this));
        vault.settleEpoch(2, Boundary.Marked);
        _expect(StrategyVault.NotRunner.selector, abi.encode(this));
        vault.startEpoch(2, Boundary.Marked);
        _expect(StrategyVault.NotRunner.selector, abi.encode(this));
        vault.trade(2, Boundary.Marked);
    }

    function test_Trade_BuysTheLegsLessTheFee() public {
        _seal(vault, _legs(METH, 5_000));
        _mark(_reachBoundary());
        vm.expectEmit();
        emit StrategyVault.EpochStarted(2, Outcome.Traded);
        _settle();
        assertEq(vault.epochRound(), 2);
        assertEq(vault.totalManagedUSD(), 10_000e18);
        assertEq(vault.tradableUSD(), 4_997.5e18);
        assertEq(vault.accountedHoldings(METH), 4.9975e18);
        _assertBacked();
    }

    function test_SettleEpoch_RealizesAndScoresTheRound() public {
        _play(_legs(METH, 5_000), 0);
        _movePrice(METH, 1_000);
        _mark(_reachBoundary());
        vm.expectEmit();
        emit StrategyVault.EpochSettled(2, 0.049475e18, 1.049475e18);
        _settle();
        assertEq(vault.epochTradePnL(), 494.75e18);
        assertEq(vault.sharePrice(), 1.049475e18);
        assertEq(vault.roundOf(3).sharePrice, 1.049475e18);
        assertEq(_score(2), 54);
        Evidence memory totals = vault.evidence();
        assertEq(abi.encode(totals.through, totals.decided, totals.scoreSum), abi.encode(3, 1, 54));
        assertEq(abi.encode(totals.s, totals.lastPositionRound), abi.encode(0.049475e18, 2));
    }

    function testFuzz_Score_Is50PlusWholePercentsClamped(int256 moveBps) public {
        moveBps = _bound(moveBps, -9_999, 20_000);
        _play(_legs(METH, 10_000), 0);
        _play(_cash(), moveBps);
        int256 expected = 50 + (9_990 * (10_000 + moveBps) - 1e8) / 1e6;
        assertEq(int16(uint16(_score(2))), expected < 0 ? int256(0) : expected > 100 ? int256(100) : expected);
    }

    function test_Fee_FallsOnlyOnTheChangeOfWeights() public {
        _play(_legs(METH, 10_000), 0);
        _requestDeposit(vault, stranger, 9_990e18);
        _play(_legs(METH, 10_000), 0);
        _play(_legs(METH, 6_000), 0);
        assertEq(vault.sharePrice(), 0.999e18);
        _play(_cash(), 0);
        assertEq(vault.sharePrice(), 0.999e18 * 0.9996);
    }

    function testFuzz_Tokens_MatchTheLedgerAsLegsComeAndGo(uint256[4] memory seeds) public {
        for (uint256 round; round < seeds.length; ++round) {
            uint256 seed = uint256(keccak256(abi.encode(seeds[round], round)));
            Leg[] memory legs = new Leg[](seed % 5);
            for (uint256 i; i < legs.length; ++i) {
                // forge-lint: disable-next-line(unsafe-typecast) under 5, and at most 2,500
                legs[i] = Leg({asset: uint8(((seed >> 8) + i) % 5), sizeBps: uint16((seed >> (16 * i)) % 2_500 + 1)});
            }
            _play(legs, 300);
            _assertBacked();
            for (uint256 i; i < legs.length; ++i) {
                uint256 heldUSD = vault.accountedHoldings(legs[i].asset) * prices[legs[i].asset] / 1e12;
                assertApproxEqRel(heldUSD, vault.totalAssets() * legs[i].sizeBps / 10_000, 0.0021e18);
            }
        }
    }

    function test_NoDecision_MeansCashAndTheExitFeeCountsAsEvidence() public {
        _play(_legs(METH, 10_000), 0);
        _cross();
        assertEq(vault.accountedHoldings(METH), 0);
        _reachBoundary();
        _assertNextStep(4, Boundary.Unneeded);
        _settle();
        assertEq(vault.epochTradePnL(), -9.99e18);
        assertEq(vault.evidence().decided, 1);
        assertLt(vault.evidence().s, -0.0019e18);
        _assertNextStep(0, Boundary.Pending);
    }

    function test_Cash_OnPurposeScores50AndIsNoPosition() public {
        _play(_cash(), 0);
        _play(_cash(), 3_000);
        assertEq(_score(2), 50);
        assertEq(vault.evidence().decided, 1);
        assertEq(vault.evidence().lastPositionRound, 0);
    }

    function test_IdleRounds_AreJumpedWithNoMark() public {
        vm.warp(market.timeOf(500));
        assertTrue(vault.isSettledThrough(500));
        vm.expectEmit();
        emit StrategyVault.PriceRequested(501);
        vault.requestPrice();
        _assertNextStep(501, Boundary.Pending);
        vm.warp(market.timeOf(900));
        assertTrue(vault.isSettledThrough(500));
        assertFalse(vault.isSettledThrough(501));
        assertEq(runner.settle(vaults, 9), 1);
        assertFalse(vault.roundOf(500).crossed);
        assertTrue(vault.roundOf(501).crossed);
        assertEq(vault.roundOf(501).sharePrice, 1e18);
    }

    function test_DailyLoss_AtTheRailDoesNotTrip() public {
        vm.warp(market.timeOf(4));
        _play(_legs(METH, 10_000), 0);
        _play(_legs(METH, 10_000), 0); // boundary 6 opens a day, with the fee already paid
        _play(_legs(METH, 10_000), -2_000);
        _assertOutcome(7, Outcome.Traded);
        _play(_legs(METH, 10_000), -1);
        _assertOutcome(8, Outcome.Railed);
    }

    function test_DailyLoss_ForcesCashForTheRestOfTheDay() public {
        _play(_legs(METH, 10_000), 0);
        _play(_legs(METH, 10_000), -2_500);
        _assertOutcome(3, Outcome.Railed);
        assertEq(vault.accountedHoldings(METH), 0);
        _play(_cash(), 0);
        _assertOutcome(4, Outcome.Traded);
        _play(_legs(METH, 10_000), 0);
        _assertOutcome(5, Outcome.Railed);
        _play(_legs(METH, 10_000), 0);
        _assertOutcome(6, Outcome.Traded);
        assertEq(_score(5), 50);
    }

    function test_DailyLoss_InTheDaysLastRoundForcesOneMore() public {
        vm.warp(market.timeOf(4));
        _play(_legs(METH, 10_000), 0);
        _play(_legs(METH, 10_000), -2_500);
        _assertOutcome(6, Outcome.Railed);
        _play(_legs(METH, 10_000), 0);
        _assertOutcome(7, Outcome.Traded);
    }

    function test_Skip_CarriesThePositionAndVoidsTheDecision() public {
        _play(_legs(METH, 10_000), 0);
        _seal(vault, _cash());
        _requestRedeem(vault, depositor, 5_000e18);
        vm.warp(market.timeOf(6));
        _movePrice(METH, -1_000);
        _mark(6);
        market.skip(3, 5);

        vm.expectEmit();
        emit StrategyVault.DecisionVoided(3);
        runner.settle(vaults, 1);
        _assertOutcome(3, Outcome.Void);
        assertEq(vault.epochRound(), 2);
        assertEq(vault.accountedHoldings(METH), 4.995e18);
        assertEq(vault.maxWithdraw(depositor), 4_495.5e18);
        _assertNextStep(6, Boundary.Marked);
        _settle();
        assertEq(vault.epochTradePnL(), -1_009e18);
        assertEq(_score(2), 40);
        assertEq(vault.evidence().decided, 1);
    }

    function test_Skip_InCashOpensNoEpoch() public {
        _seal(vault, _legs(METH, 10_000));
        vm.warp(market.timeOf(3));
        _mark(3);
        market.skip(2, 2);
        _settle();
        _assertOutcome(2, Outcome.Void);
        assertEq(vault.tradableUSD(), 10_000e18);
        _assertNextStep(0, Boundary.Pending);
    }

    function test_Halt_SellsAtTheLastPriceForFree() public {
        _play(_legs(METH, 10_000), 0);
        _seal(vault, _legs(FBTC, 10_000));
        _halt();
        _assertNextStep(3, Boundary.Halted);
        _settle();
        _assertOutcome(3, Outcome.Void);
        assertEq(vault.tradableUSD(), 9_990e18);
        assertEq(vault.evidence().decided, 1);
        _assertBacked();
    }

    function test_Ruin_ClosesDepositsButStillSettles() public {
        vault = _launch();
        prices[METH] = type(uint80).max;
        _play(_legs(METH, 10_000), 0);
        prices[METH] = 1;
        _requestDeposit(vault, stranger, 100e18);
        _play(_cash(), 0);
        assertEq(vault.sharePrice(), 0);
        assertEq(_score(2), 0);
        vm.expectRevert(AsyncVault.DepositsClosed.selector);
        vault.requestDeposit(1, address(this), address(this));
        _play(_cash(), 0);
        assertEq(_score(3), 50);
        assertApproxEqAbs(vault.convertToAssets(vault.maxMint(stranger)), 99.9e18, 1); // less the fee for selling
    }

    /// @dev Seals `legs`, moves mETH, and crosses the boundary at which they are bought.
    function _play(Leg[] memory legs, int256 moveBps) private {
        _seal(vault, legs);
        _movePrice(METH, moveBps);
        _cross();
    }

    function _score(uint32 round) private view returns (uint8 score) {
        string memory tag;
        (,, score,, tag,) = stack.validation.getValidationStatus(vault.requestHashOf(round));
        assertEq(tag, "epochScore");
    }

    function _assertOutcome(uint32 round, Outcome expected) private view {
        assertEq(uint8(vault.roundOf(round).outcome), uint8(expected));
    }

    function _assertNextStep(uint32 boundary, Boundary state) private view {
        (uint32 next, Boundary actual) = vault.nextStep();
        assertEq(abi.encode(next, actual), abi.encode(boundary, state));
    }

    function _assertBacked() private view {
        assertEq(usd.balanceOf(address(vault)), vault.tradableUSD());
        for (uint8 asset; asset < 5; ++asset) {
            assertEq(market.tokens()[asset].balanceOf(address(vault)), vault.accountedHoldings(asset));
        }
    }
}
