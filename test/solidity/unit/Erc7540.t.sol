// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC20Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {AsyncVault} from "../../../src/AsyncVault.sol";
import {Batch, RequestsLib} from "../../../src/libraries/Requests.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @notice The rules of ERC-7540, and what we add to it, for anything that implements it.
/// @dev Each test starts with `subject` invested, at a share price that is not 1, and `depositor` holding shares.
abstract contract Erc7540Test is UnitTest {
    AsyncVault internal subject;
    StrategyVault internal agent;
    address private ann = makeAddr("ann");
    address private helper = makeAddr("helper");
    address private receiver = makeAddr("receiver");
    uint32 private id;

    function setUp() public override {
        super.setUp();
        agent = _launch();
        _prepare();
        _step(700);
        id = market.currentRound() + 1;
        market.faucet(ann, 1_000e18);
        vm.prank(ann);
        usd.approve(address(subject), type(uint256).max);
    }

    function test_Interfaces() public view {
        bytes4[5] memory ids = [bytes4(0xe3bc4e65), 0x2f0a18c5, 0xce3bbe50, 0x620ee8e4, 0x01ffc9a7];
        for (uint256 i; i < ids.length; ++i) {
            assertTrue(subject.supportsInterface(ids[i]));
        }
        assertFalse(subject.supportsInterface(0xffffffff));
        assertEq(subject.share(), address(subject));
        assertEq(address(subject.asset()), address(usd));
        assertEq(subject.decimals(), 18);
    }

    function testFuzz_Previews_Revert(address caller, uint256 amount) public {
        vm.startPrank(caller);
        vm.expectRevert(AsyncVault.NoPreview.selector);
        subject.previewDeposit(amount);
        vm.expectRevert(AsyncVault.NoPreview.selector);
        subject.previewMint(amount);
        vm.expectRevert(AsyncVault.NoPreview.selector);
        subject.previewRedeem(amount);
        vm.expectRevert(AsyncVault.NoPreview.selector);
        subject.previewWithdraw(amount);
    }

    function test_Deposit_IsPendingThenClaimableThenClaimed() public {
        uint256 worthUSD = subject.totalAssets();
        vm.expectEmit();
        emit AsyncVault.DepositRequest(ann, ann, id, ann, 100e18);
        assertEq(_annRequests(100e18), id);
        assertEq(usd.balanceOf(ann), 900e18);
        assertEq(subject.totalAssets(), worthUSD);
        _assertDeposit(100e18, 0);

        _step(300);
        _assertDeposit(0, 100e18);
        assertEq(subject.balanceOf(ann), 0);
        uint256 shares = subject.maxMint(ann);
        assertApproxEqRel(shares, subject.convertToShares(100e18), 1e3);

        vm.expectEmit();
        emit AsyncVault.Deposit(ann, receiver, 100e18, shares);
        vm.prank(ann);
        assertEq(subject.deposit(100e18, receiver), shares);
        assertEq(subject.balanceOf(receiver), shares);
        _assertDeposit(0, 0);
    }

    function test_Redemption_IsPendingThenClaimableThenClaimed() public {
        uint256 held = subject.balanceOf(depositor);
        vm.expectEmit();
        emit AsyncVault.RedeemRequest(depositor, depositor, id, depositor, 100e18);
        assertEq(_requestRedeem(subject, depositor, 100e18), id);
        assertEq(subject.balanceOf(depositor), held - 100e18);
        _assertRedemption(100e18, 0);

        _step(-300);
        _assertRedemption(0, 100e18);
        assertEq(usd.balanceOf(depositor), 0);
        uint256 assets = subject.maxWithdraw(depositor);
        assertApproxEqRel(assets, subject.convertToAssets(100e18), 1e3);

        vm.expectEmit();
        emit AsyncVault.Withdraw(depositor, receiver, depositor, assets, 100e18);
        vm.prank(depositor);
        assertEq(subject.redeem(100e18, receiver, depositor), assets);
        assertEq(usd.balanceOf(receiver), assets);
        _assertRedemption(0, 0);
    }

    function testFuzz_MintAndWithdraw_GiveExactlyAndRoundForTheVault(uint256 shares, uint256 assets) public {
        _bothFilled();
        (Batch memory deposits, Batch memory redemptions) = subject.batchesOf(id);
        (shares, assets) = (_bound(shares, 1, deposits.returned), _bound(assets, 1, redemptions.returned));

        vm.prank(ann);
        uint256 spent = subject.mint(shares, ann);
        assertEq(subject.balanceOf(ann), shares);
        assertEq(spent, (shares * 100e18 + deposits.returned - 1) / deposits.returned);
        _assertDeposit(0, 100e18 - spent);

        vm.prank(depositor);
        uint256 burned = subject.withdraw(assets, receiver, depositor);
        assertEq(usd.balanceOf(receiver), assets);
        assertEq(burned, (assets * 100e18 + redemptions.returned - 1) / redemptions.returned);
        _assertRedemption(0, 100e18 - burned);
    }

    function test_OneId_IsFilledTogetherAtOneRate() public {
        _annRequests(100e18);
        vm.warp(market.timeOf(id) - 61);
        assertEq(_requestDeposit(subject, stranger, 300e18), id);
        _step(500);
        assertEq(subject.claimableDepositRequest(id, stranger), 300e18);
        assertApproxEqAbs(subject.maxMint(stranger), 3 * subject.maxMint(ann), 2);
    }

    function test_Rate_IsFixedAtTheFill() public {
        _bothFilled();
        (uint256 shares, uint256 assets) = (subject.maxMint(ann), subject.maxWithdraw(depositor));
        assertEq(_annRequests(50e18), id + 1);
        assertEq(subject.maxDeposit(ann), 100e18);
        _step(-1_500);
        assertEq(subject.maxDeposit(ann), 150e18);
        assertEq(subject.maxWithdraw(depositor), assets);
        vm.prank(ann);
        assertEq(subject.deposit(100e18, ann), shares);
    }

    function test_RequestId_IsNeverZero() public {
        super.setUp();
        AsyncVault fresh = _fresh();
        assertEq(market.currentRound(), 0);
        assertEq(_requestDeposit(fresh, ann, 1), 1);
        assertEq(fresh.pendingDepositRequest(0, ann) + fresh.claimableDepositRequest(0, ann), 0);
        assertEq(fresh.pendingDepositRequest(2 ** 32 + 1, ann), 0);
    }

    function testFuzz_RoundTrip_MakesNoMoney(uint256 assets) public {
        assets = _bound(assets, 10, 1_000e18);
        _annRequests(assets);
        _step(0);
        vm.prank(ann);
        _requestRedeem(subject, ann, subject.deposit(assets, ann));
        _step(0);
        assertLe(subject.maxWithdraw(ann), assets);
        assertApproxEqAbs(subject.maxWithdraw(ann), assets, 1e4);
    }

    function test_Operator_RequestsAndClaimsForAnother() public {
        vm.expectEmit();
        emit AsyncVault.OperatorSet(ann, helper, true);
        vm.prank(ann);
        assertTrue(subject.setOperator(helper, true));
        assertTrue(subject.isOperator(ann, helper));
        assertFalse(subject.isOperator(helper, ann));

        vm.expectEmit();
        emit AsyncVault.DepositRequest(ann, ann, id, helper, 100e18);
        vm.prank(helper);
        subject.requestDeposit(100e18, ann, ann);
        _step(0);
        vm.startPrank(helper);
        vm.expectEmit(true, true, false, false);
        emit AsyncVault.Deposit(ann, receiver, 0, 0);
        subject.deposit(50e18, receiver, ann);
        subject.mint(10e18, ann, ann);
        subject.requestRedeem(10e18, ann, ann);
        vm.stopPrank();
        _step(0);
        vm.startPrank(helper);
        subject.withdraw(1e18, receiver, ann);
        uint256 rest = subject.redeem(subject.maxRedeem(ann), receiver, ann);
        assertEq(usd.balanceOf(receiver), 1e18 + rest);
    }

    function test_Controller_OwnsTheRequestInPlaceOfTheOwner() public {
        vm.expectEmit();
        emit AsyncVault.DepositRequest(helper, ann, id, ann, 100e18);
        vm.prank(ann);
        subject.requestDeposit(100e18, helper, ann);
        vm.prank(depositor);
        subject.requestRedeem(7e18, helper, depositor);
        _step(0);
        assertEq(abi.encode(subject.maxDeposit(helper), subject.maxRedeem(helper)), abi.encode(100e18, 7e18));
        assertEq(subject.maxDeposit(ann) + subject.maxRedeem(depositor), 0);
    }

    function test_Allowance_ServesForARedemptionAndIsSpent() public {
        vm.prank(depositor);
        subject.approve(helper, 100e18);
        vm.startPrank(helper);
        subject.requestRedeem(60e18, helper, depositor);
        _expect(IERC20Errors.ERC20InsufficientAllowance.selector, abi.encode(helper, 40e18, 41e18));
        subject.requestRedeem(41e18, helper, depositor);
    }

    function test_RequestDeposit_RevertWhen_OperatorRevoked() public {
        vm.startPrank(ann);
        subject.setOperator(helper, true);
        subject.setOperator(helper, false);
        usd.approve(helper, 1);
        vm.startPrank(helper);
        _expect(AsyncVault.NotOperator.selector, abi.encode(ann, helper));
        subject.requestDeposit(1, helper, ann);
    }

    function test_Claims_RevertWhen_CallerNotTheController() public {
        _bothFilled();
        vm.prank(depositor);
        subject.approve(helper, type(uint256).max);
        vm.startPrank(helper);
        _expect(AsyncVault.NotOperator.selector, abi.encode(ann, helper));
        subject.deposit(1, helper, ann);
        _expect(AsyncVault.NotOperator.selector, abi.encode(ann, helper));
        subject.mint(1, helper, ann);
        _expect(AsyncVault.NotOperator.selector, abi.encode(ann, helper));
        subject.claimDeposit(id, helper, ann);
        _expect(AsyncVault.NotOperator.selector, abi.encode(depositor, helper));
        subject.redeem(1, helper, depositor);
        _expect(AsyncVault.NotOperator.selector, abi.encode(depositor, helper));
        subject.withdraw(1, helper, depositor);
        _expect(AsyncVault.NotOperator.selector, abi.encode(depositor, helper));
        subject.claimRedeem(id, helper, depositor);
    }

    function test_Claims_RevertWhen_StillPending() public {
        _annRequests(100e18);
        _requestRedeem(subject, depositor, 100e18);
        _mark(_reachBoundary());
        vm.startPrank(ann);
        _expect(RequestsLib.ExceedsClaimable.selector, abi.encode(1));
        subject.deposit(1, ann);
        _expect(AsyncVault.NotFilled.selector, abi.encode(id));
        subject.claimDeposit(id, ann, ann);
        vm.startPrank(depositor);
        _expect(RequestsLib.ExceedsClaimable.selector, abi.encode(1));
        subject.withdraw(1, depositor, depositor);
        _expect(AsyncVault.NotFilled.selector, abi.encode(id));
        subject.claimRedeem(id, depositor, depositor);
    }

    function test_Requests_RevertWhen_EmptyOrForNobodyOrUnfunded() public {
        vm.startPrank(ann);
        vm.expectRevert(AsyncVault.EmptyRequest.selector);
        subject.requestDeposit(0, ann, ann);
        vm.expectRevert(AsyncVault.EmptyRequest.selector);
        subject.requestRedeem(0, ann, ann);
        vm.expectRevert(AsyncVault.ZeroController.selector);
        subject.requestDeposit(1, address(0), ann);
        _expect(IERC20Errors.ERC20InsufficientBalance.selector, abi.encode(ann, 1_000e18, 1_001e18));
        subject.requestDeposit(1_001e18, ann, ann);
        _expect(IERC20Errors.ERC20InsufficientBalance.selector, abi.encode(ann, 0, 1));
        subject.requestRedeem(1, ann, ann);
    }

    function test_ClaimById_PaysOnce() public {
        _bothFilled();
        (uint256 shares, uint256 assets) = (subject.maxMint(ann), subject.maxWithdraw(depositor));
        vm.startPrank(ann);
        assertEq(subject.claimDeposit(id, receiver, ann), shares);
        assertEq(subject.claimDeposit(id, receiver, ann), 0);
        vm.startPrank(depositor);
        assertEq(subject.claimRedeem(id, receiver, depositor), assets);
        assertEq(subject.claimRedeem(id, receiver, depositor), 0);
        assertEq(abi.encode(subject.balanceOf(receiver), usd.balanceOf(receiver)), abi.encode(shares, assets));
    }

    function test_CancelDeposit_OnlyBeforeTheBoundary() public {
        _annRequests(100e18);
        _expect(AsyncVault.NotOperator.selector, abi.encode(ann, this));
        subject.cancelDeposit(1, receiver, ann);
        vm.startPrank(ann);
        vm.expectRevert(AsyncVault.EmptyRequest.selector);
        subject.cancelDeposit(0, receiver, ann);
        vm.expectEmit();
        emit AsyncVault.DepositCancelled(ann, id, 40e18);
        subject.cancelDeposit(40e18, receiver, ann);
        assertEq(usd.balanceOf(receiver), 40e18);
        _assertDeposit(60e18, 0);

        _mark(_reachBoundary());
        runner.settle(vaults, 1);
        _expect(RequestsLib.ExceedsRequest.selector, abi.encode(1, 0));
        subject.cancelDeposit(1, receiver, ann);
    }

    function test_Halt_ClosesDepositsAndLetsHoldersOut() public {
        _halt();
        vm.expectRevert(AsyncVault.DepositsClosed.selector);
        _annRequests(1);
        _settle();
        uint256 shares = subject.balanceOf(depositor);
        uint256 worthUSD = subject.convertToAssets(shares);
        _requestRedeem(subject, depositor, shares);
        _reachBoundary();
        _settle();
        vm.prank(depositor);
        assertApproxEqRel(subject.redeem(shares, depositor, depositor), worthUSD, 1e3);
    }

    function test_Donations_MoveNoPrice() public {
        uint256 price = subject.convertToAssets(1e18);
        market.faucet(address(subject), 1_000_000e18);
        assertEq(subject.convertToAssets(1e18), price);
    }

    function _prepare() internal virtual;

    function _fresh() internal virtual returns (AsyncVault);

    function _step(int256 moveBps) internal {
        _seal(agent, _legs(METH, 8_000));
        _movePrice(METH, moveBps);
        _cross();
    }

    function _annRequests(uint256 assets) private returns (uint256) {
        vm.prank(ann);
        return subject.requestDeposit(assets, ann, ann);
    }

    function _bothFilled() private {
        _annRequests(100e18);
        _requestRedeem(subject, depositor, 100e18);
        _step(137);
    }

    function _assertDeposit(uint256 pending, uint256 claimable) private view {
        assertEq(subject.pendingDepositRequest(id, ann), pending);
        assertEq(subject.claimableDepositRequest(id, ann), claimable);
        assertEq(subject.maxDeposit(ann), claimable);
    }

    function _assertRedemption(uint256 pending, uint256 claimable) private view {
        assertEq(subject.pendingRedeemRequest(id, depositor), pending);
        assertEq(subject.claimableRedeemRequest(id, depositor), claimable);
        assertEq(subject.maxRedeem(depositor), claimable);
    }
}

contract VaultErc7540Test is Erc7540Test {
    function _prepare() internal override {
        subject = agent;
        _fund(subject, 10_000e18);
        _step(0);
    }

    function _fresh() internal override returns (AsyncVault) {
        return _launch();
    }
}

contract IndexErc7540Test is Erc7540Test {
    function _prepare() internal override {
        subject = index;
        _fund(subject, 10_000e18);
        for (uint256 i; i < 31; ++i) {
            _step(100);
        }
        vm.prank(operator);
        assertTrue(index.allocate(vaults));
        _step(0);
    }

    function _fresh() internal view override returns (AsyncVault) {
        return index;
    }
}
