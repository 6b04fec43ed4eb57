// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Evidence} from "../../../src/libraries/Evidence.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @notice Ways to win, drain, churn or jam a plain index. The gates are the defaults: 30 rounds, a mean score of 49.
contract IndexAttacksTest is UnitTest {
    uint256 private constant DUST = 1e9;

    StrategyVault private _vault;

    function setUp() public override {
        super.setUp();
        _vault = _launch();
        _fund(index, 1_000e18);
        _play(0);
    }

    function test_VaultThatLosesJustUnderOnePercentAHundredTimes_DrawsNothing() public {
        for (uint256 i; i < 100; ++i) {
            _play(-99);
            assertFalse(_allocate());
        }
        assertGe(_meanScore(), 49, "whole percents hide the loss");
        assertLt(_vault.sharePrice(), 0.37e18);
    }

    function test_VaultThatSwingsUpFiftyAndDownFortyEight_DrawsNothing() public {
        for (uint256 i; i < 100; ++i) {
            _play(i % 2 == 0 ? int256(5_000) : -4_800);
            assertFalse(_allocate());
        }
        assertGe(_meanScore(), 50, "the mean score hides the loss");
        assertLt(_vault.sharePrice(), 0.00001e18);
    }

    function test_VaultWhoseSwingsSumToAGainButCompoundToALoss_DrawsNothing() public {
        for (uint256 i; i < 400; ++i) {
            _play(i % 2 == 0 ? int256(2_000) : -1_700);
        }
        Evidence memory evidence = _vault.evidence();
        assertGt(evidence.strength(market.currentRound(), 0), 1.5e18, "the formula alone would fund it");
        assertLt(_vault.sharePrice(), 0.5e18);
        assertFalse(_allocate());
    }

    function test_TenDustVaultsInTheYieldLine_DrawNothing() public {
        delete vaults;
        for (uint256 i; i < 10; ++i) {
            _launch();
        }
        for (uint256 round; round < 60; ++round) {
            for (uint16 i; i < 10; ++i) {
                _seal(vaults[i], _legs(USDY, i + 1));
            }
            // About 20% a year, and never a loss.
            _movePrice(USDY, 1);
            _cross();
        }
        for (uint256 i; i < 10; ++i) {
            assertGt(vaults[i].sharePrice(), 1e18);
            assertEq(index.weightOf(vaults[i]), 0);
        }
        assertFalse(_allocate());
    }

    function test_StrangerWhoRecallsEveryRound_MovesNothing() public {
        _invest();
        (uint256 shares,,) = index.holdingOf(_vault);
        for (uint256 i; i < 20; ++i) {
            vm.prank(stranger);
            assertFalse(index.recall());
            _play(10);
        }
        assertEq(_vault.balanceOf(address(index)), shares);
    }

    function test_WhaleWhoEntersAndLeaves_CannotPushTheRestIntoOneVault() public {
        _earnFullWeight();
        _requestDeposit(index, stranger, 2_333e18);
        _play(0);
        vm.prank(stranger);
        uint256 shares = index.deposit(2_333e18, stranger);
        assertTrue(_allocate());
        _requestRedeem(index, stranger, shares);
        _play(0);
        assertApproxEqAbs(index.maxWithdraw(stranger), 2_333e18, DUST);
        assertApproxEqAbs(index.cashUSD(), 700e18, DUST);
    }

    function test_GiftsInTheIndexsName_ChangeAndBlockNothing() public {
        _earnFullWeight();
        market.faucet(stranger, 500e18);
        vm.startPrank(stranger);
        usd.approve(address(_vault), 500e18);
        _vault.requestDeposit(500e18, address(index), stranger);
        vm.stopPrank();
        _allocate();
        _play(0);
        assertApproxEqAbs(index.totalAssets(), 1_000e18, DUST);

        _requestRedeem(index, depositor, 990e18);
        _play(0);
        assertApproxEqAbs(index.maxWithdraw(depositor), 990e18, DUST);
    }

    function test_AfterHundredsOfRounds_AllocateAndARoundCostWhatTheyDid() public {
        _earnFullWeight();
        (uint256 earlyAllocate, uint256 earlyRound) = _gasNow();
        // One test holds what would be thousands of transactions.
        vm.pauseGasMetering();
        for (uint256 i; i < 500; ++i) {
            _play(100);
        }
        vm.resumeGasMetering();
        (uint256 lateAllocate, uint256 lateRound) = _gasNow();
        assertApproxEqRel(lateAllocate, earlyAllocate, 0.02e18);
        assertApproxEqRel(lateRound, earlyRound, 0.02e18);
        assertLt(lateAllocate, 16_777_216 / 16, "sixteen holdings fit in a transaction");
    }

    /// @dev Measures a first allocation and the round after it, and undoes both.
    function _gasNow() private returns (uint256 allocateGas, uint256 roundGas) {
        uint256 before = vm.snapshot();
        uint256 start = gasleft();
        assertTrue(this.allocate());
        allocateGas = start - gasleft();
        start = gasleft();
        this.play(100);
        roundGas = start - gasleft();
        vm.revertTo(before);
    }

    /// @dev External, like `play`, so that the memory that a long test has used is not in the measurement.
    function allocate() external returns (bool) {
        return _allocate();
    }

    function play(int256 moveBps) external {
        _play(moveBps);
    }

    /// @dev The vault stays wholly in mETH while it moves.
    function _play(int256 moveBps) private {
        _seal(_vault, _legs(METH, 10_000));
        _movePrice(METH, moveBps);
        _cross();
    }

    function _earnFullWeight() private {
        for (uint256 i; i < 30; ++i) {
            _play(100);
        }
        assertEq(index.weightOf(_vault), 0.3e18);
    }

    function _invest() private {
        _earnFullWeight();
        assertTrue(_allocate());
        _play(0);
    }

    function _allocate() private returns (bool changed) {
        for (uint256 i; i < vaults.length; ++i) {
            vm.prank(operator);
            if (index.allocate(_only(vaults[i]))) changed = true;
        }
    }

    function _meanScore() private view returns (uint8 mean) {
        (, mean) = stack.validation.getSummary(_vault.terms().agentId, _list(address(_vault)), "");
    }
}
