// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AsyncVault} from "../../../src/AsyncVault.sol";
import {CASH, Position} from "../../../src/libraries/Legs.sol";
import {RequestsLib} from "../../../src/libraries/Requests.sol";
import {Market} from "../../../src/Market.sol";
import {ReporterQuorum} from "../../../src/ReporterQuorum.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @notice Ways to take, freeze or dilute a depositor's money in a plain vault.
contract MoneyAttacksTest is UnitTest {
    uint256 private constant DUST = 1e9;

    StrategyVault private _vault;

    /// @dev The depositor has 990 of the vault's 1,000 shares.
    function setUp() public override {
        super.setUp();
        _vault = _launch();
        _fund(_vault, 1_000e18);
    }

    function test_Operator_CannotMoveMoneyToItsOwnVaultByReportingResults() public {
        StrategyVault own = _launch();
        _seal(_vault, _legs(METH, 10_000));
        _seal(own, _legs(FBTC, 10_000));
        _cross();
        uint32 boundary = _reachBoundary();

        uint256[] memory invented = prices;
        (invented[METH], invented[FBTC]) = (prices[METH] / 2, prices[FBTC] * 2);
        (, uint256 operatorKey) = makeAddrAndKey("operator");
        bytes[] memory signatures = new bytes[](1);
        signatures[0] =
            _sign(operatorKey, stack.reporters.digestOf(address(market), boundary, block.timestamp, invented));
        Position memory nothing;
        vm.startPrank(operator);
        _expect(ReporterQuorum.NotReporter.selector, abi.encode(operator));
        market.mark(boundary, abi.encode(block.timestamp, invented, signatures));
        _expect(Market.NotOfficialVault.selector, abi.encode(operator));
        market.swap(boundary - 1, nothing, CASH, 0);
        vm.stopPrank();

        _mark(boundary);
        _settle();
        assertApproxEqAbs(_vault.totalAssets(), 999e18, DUST);
        assertApproxEqAbs(own.totalAssets(), 9.99e18, DUST);
    }

    function test_OwnerWhoOpensAnEpochAndWalksAway_FreezesNothing() public {
        _hold(METH);
        vm.startPrank(owner);
        stack.identity.transferFrom(owner, address(0xdead), _vault.terms().agentId);
        vm.stopPrank();

        _requestRedeem(_vault, depositor, 990e18);
        _mark(_reachBoundary());
        vm.prank(depositor);
        runner.settle(vaults, 1);
        assertApproxEqAbs(_claim(depositor), 990e18 * 0.999, DUST);
    }

    function test_ReportersWhoWalkAwayToo_FreezeNothingPastTheGracePeriod() public {
        _hold(METH);
        _requestRedeem(_vault, depositor, 990e18);
        vm.warp(market.timeOf(market.latestMark() + 1) + 7 days);
        vm.startPrank(depositor);
        market.halt();
        runner.settle(vaults, 1);
        vm.stopPrank();
        assertApproxEqAbs(_claim(depositor), 990e18 * 0.999, DUST);
    }

    function test_DepositorWhoSeesARise_CannotEnterAtTheOldPrice() public {
        _hold(METH);
        _seal(_vault, _legs(METH, 10_000));
        uint32 boundary = _reachBoundary();
        _movePrice(METH, 10_000);
        _requestDeposit(_vault, stranger, 1_000e18);
        _mark(boundary);
        _settle();
        assertEq(_vault.maxMint(stranger), 0);

        _seal(_vault, _legs(METH, 10_000));
        _cross();
        assertApproxEqAbs(_vault.convertToAssets(_vault.maxMint(stranger)), 1_000e18, DUST);
        assertApproxEqAbs(_vault.sharePrice(), 2e18 * 0.999, DUST);
    }

    function test_DepositorWhoSeesAFall_CannotLeaveAtTheOldPrice() public {
        _hold(METH);
        _seal(_vault, _legs(METH, 10_000));
        uint32 boundary = _reachBoundary();
        _movePrice(METH, -5_000);
        _requestRedeem(_vault, depositor, 990e18);
        _mark(boundary);
        _cross();
        assertApproxEqAbs(_claim(depositor), 495e18 * 0.999, DUST);
    }

    function test_DepositorWhoSeesTheMark_CannotCancel() public {
        _hold(METH);
        _requestDeposit(_vault, stranger, 1_000e18);
        _mark(_reachBoundary());
        _expect(RequestsLib.ExceedsRequest.selector, abi.encode(1_000e18, 0));
        vm.prank(stranger);
        _vault.cancelDeposit(1_000e18, stranger, stranger);
    }

    function test_WhenNinetyNinePercentRedeems_TheRestPaysNoneOfTheirFees() public {
        StrategyVault undisturbed = _launch();
        for (uint8 round; round < 3; ++round) {
            // The second decision, which sells everything and buys again, meets the redemption.
            _seal(_vault, _legs(round == 0 ? METH : FBTC, 10_000));
            _seal(undisturbed, _legs(round == 0 ? METH : FBTC, 10_000));
            if (round == 1) _requestRedeem(_vault, depositor, 990e18);
            _cross();
        }
        assertEq(_vault.totalSupply(), 10e18);
        assertApproxEqAbs(_vault.sharePrice(), undisturbed.sharePrice(), DUST);
        assertApproxEqAbs(_vault.sharePrice(), 1e18 * 0.999 * 0.998, DUST);
    }

    function test_FirstDepositor_CannotInflateTheSharePrice() public {
        AsyncVault[2] memory pools = [AsyncVault(_launch()), index];
        for (uint256 i; i < pools.length; ++i) {
            _requestDeposit(pools[i], stranger, 1);
            _cross();
            market.faucet(address(pools[i]), 1_000_000e18);
            _requestDeposit(pools[i], depositor, 500e18);
            _cross();
            assertEq(pools[i].maxMint(depositor), 500e18);
            assertEq(pools[i].convertToAssets(pools[i].maxMint(stranger)), 1);
        }
    }

    function test_StrangerWhoQueuesDustForADepositor_CannotBuryTheirClaim() public {
        for (uint256 i; i < 40; ++i) {
            market.faucet(stranger, 1);
            vm.startPrank(stranger);
            usd.approve(address(_vault), 1);
            _vault.requestDeposit(1, depositor, stranger);
            vm.stopPrank();
            _reachBoundary();
        }
        _requestDeposit(_vault, depositor, 500e18);
        uint32 boundary = _reachBoundary();
        _settle();
        vm.prank(depositor);
        assertEq(_vault.claimDeposit(boundary, depositor, depositor), 500e18);
    }

    function test_RuinedVault_TakesNoDepositAndStillLetsEveryoneOut() public {
        _hold(METH);
        prices[METH] = 1;
        _cross();
        market.faucet(stranger, 1e18);
        vm.startPrank(stranger);
        usd.approve(address(_vault), 1e18);
        vm.expectRevert(AsyncVault.DepositsClosed.selector);
        _vault.requestDeposit(1e18, stranger, stranger);
        vm.stopPrank();

        _requestRedeem(_vault, depositor, 990e18);
        _cross();
        assertApproxEqRel(_claim(depositor), uint256(990e18) / 3_000e12, 0.01e18);
    }

    /// @dev Puts the whole vault in one asset, which costs it 0.1%.
    function _hold(uint8 asset) private {
        _seal(_vault, _legs(asset, 10_000));
        _cross();
    }

    function _claim(address account) private returns (uint256) {
        uint256 shares = _vault.maxRedeem(account);
        vm.prank(account);
        _vault.redeem(shares, account, account);
        return usd.balanceOf(account);
    }
}
