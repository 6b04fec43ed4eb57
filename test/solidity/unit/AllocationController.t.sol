// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {StackConfig} from "../../../script/Stack.sol";
import {AllocationController} from "../../../src/AllocationController.sol";
import {Evidence} from "../../../src/libraries/Evidence.sol";
import {MIN_SHARE_PRICE, STAKE_HOLDER} from "../../../src/libraries/Types.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @dev Each test starts with $100,000 of cash in the index and one vault whose record earns the full weight.
contract AllocationControllerTest is UnitTest {
    StrategyVault private vault;

    function setUp() public override {
        super.setUp();
        _fund(index, 100_000e18);
        vault = _launch();
        _win(7);
    }

    function test_Constructor_LocksAStake() public view {
        assertEq(index.balanceOf(STAKE_HOLDER), 10e18);
        assertEq(usd.balanceOf(address(index)), index.cashUSD());
        assertEq(index.owner(), operator);
    }

    function test_Ownership_MovesInTwoStepsAndNeverToAReporterOrNobody() public {
        address reporter = vm.addr(REPORTER_KEY);
        _expect(AllocationController.OwnerIsReporter.selector, abi.encode(reporter));
        this.deploy("AllocationController.sol", abi.encode(market, reporter, 30, 49));
        _expect(Ownable.OwnableUnauthorizedAccount.selector, abi.encode(this));
        index.transferOwnership(stranger);
        vm.startPrank(operator);
        _expect(AllocationController.OwnerIsReporter.selector, abi.encode(reporter));
        index.transferOwnership(reporter);
        vm.expectRevert(AllocationController.CannotRenounce.selector);
        index.renounceOwnership();
        index.transferOwnership(stranger);
        assertEq(index.owner(), operator);
        vm.startPrank(stranger);
        index.acceptOwnership();
        assertEq(index.owner(), stranger);
    }

    function testFuzz_Weight_IsThreeTenthsOfTheStrengthOverOne(int128 strength) public {
        Evidence memory totals = vault.evidence();
        (totals.s, totals.q) = (strength % 4e18, 1e18);
        int256 expected = (int256(totals.s) - 1e18) * 3 / 10;
        assertEq(_weightWith(totals), uint256(expected < 0 ? int256(0) : expected > 0.3e18 ? int256(0.3e18) : expected));
    }

    function test_Weight_NeedsEnoughRoundsAndScore() public {
        Evidence memory totals = vault.evidence();
        (totals.decided, totals.scoreSum) = (5, 5 * 49);
        assertEq(_weightWith(totals), 0.3e18);
        totals.scoreSum -= 1;
        assertEq(_weightWith(totals), 0);
        totals.decided = 4;
        assertEq(_weightWith(totals), 0);
    }

    function test_Weight_NeedsARecentPosition() public {
        _cross();
        _cross();
        uint32 last = vault.evidence().lastPositionRound;
        vm.warp(market.timeOf(last + 180));
        assertGt(index.weightOf(vault), 0);
        vm.warp(market.timeOf(last + 181));
        assertEq(index.weightOf(vault), 0);
    }

    function test_Weight_IsZeroForARuinedVault() public {
        vm.mockCall(address(vault), abi.encodeCall(StrategyVault.sharePrice, ()), abi.encode(MIN_SHARE_PRICE));
        assertEq(index.weightOf(vault), 0.3e18);
        vm.mockCall(address(vault), abi.encodeCall(StrategyVault.sharePrice, ()), abi.encode(MIN_SHARE_PRICE - 1));
        assertEq(index.weightOf(vault), 0);
    }

    function test_Weight_RevertWhen_VaultUnofficialOrUnsettled() public {
        _expect(AllocationController.NotOfficialVault.selector, abi.encode(stranger));
        index.weightOf(StrategyVault(stranger));
        uint32 boundary = _reachBoundary();
        _expect(AllocationController.VaultNotSettled.selector, abi.encode(vault, boundary));
        index.weightOf(vault);
    }

    function test_Allocate_RequestsTheTargetAndSettleCollectsIt() public {
        uint256[] memory weights = new uint256[](1);
        weights[0] = 0.3e18;
        vm.expectEmit();
        emit AllocationController.Allocated(9, vaults, weights);
        assertTrue(_allocate(vaults));
        assertEq(index.holdings().length, 1);
        assertEq(vault.pendingDepositRequest(9, address(index)), 30_000e18);
        assertEq(abi.encode(index.cashUSD(), index.totalAssets()), abi.encode(70_000e18, 100_000e18));
        index.settle();
        assertEq(index.openBoundary(), 9);

        _round(0);
        assertEq(abi.encode(index.openBoundary(), index.filledThrough()), abi.encode(0, 9));
        (uint256 shares,, uint256 allocatingUSD) = index.holdingOf(vault);
        assertEq(abi.encode(shares, allocatingUSD), abi.encode(vault.balanceOf(address(index)), 0));
        assertApproxEqRel(index.totalAssets(), 100_000e18, 10);
    }

    function test_Rebalance_LeavesDriftInsideTheBand() public {
        _allocate(vaults);
        assertFalse(_allocate(vaults));
        _round(0);
        _round(900);
        assertFalse(index.recall());
        _round(-900);
        _pin(vault, 0.3e18);
        assertFalse(_allocate(vaults));
        assertEq(abi.encode(index.openBoundary(), index.actionCount()), abi.encode(0, 2));
    }

    function test_Allocate_PassesOverAWeakCandidateAndAHoldingNotNamed() public {
        _pin(vault, 0.02e18);
        assertFalse(_allocate(vaults));
        _pin(vault, 0.1e18);
        _allocate(vaults);
        _pin(vault, 0.3e18);
        assertFalse(_allocate(new StrategyVault[](0)));
        assertTrue(_allocate(vaults));
    }

    function test_Allocate_ScalesWeightsDownToTheWholeIndex() public {
        _field(5);
        _allocate(vaults);
        for (uint256 i; i < 5; ++i) {
            assertEq(_allocating(vaults[i]), 20_000e18);
        }
    }

    function test_Allocate_AdmitsWithNoCashSoThatRecallMakesRoom() public {
        _field(5);
        StrategyVault last = vaults[4];
        vaults.pop();
        _allocate(vaults);
        _round(0);
        assertTrue(_allocate(_only(last)));
        assertEq(_allocating(last), 0);
        assertTrue(index.recall());
        _round(0);
        _allocate(_only(last));
        assertApproxEqRel(_allocating(last), 20_000e18, 1e3);
    }

    function test_Allocate_DropsAHoldingOnceItIsEmpty() public {
        _field(2);
        _allocate(vaults);
        _round(0);
        _pin(vaults[0], 0);
        index.recall();
        _allocate(new StrategyVault[](0));
        assertEq(index.holdings().length, 2);
        _round(0);
        assertTrue(_allocate(new StrategyVault[](0)));
        assertEq(abi.encode(index.holdings()), abi.encode(_only(vaults[1])));
    }

    function test_Allocate_RevertWhen_CallerNotTheOwner() public {
        _expect(Ownable.OwnableUnauthorizedAccount.selector, abi.encode(this));
        index.allocate(vaults);
    }

    function test_Allocate_RevertWhen_CandidatesNotAscending() public {
        _field(2);
        vaults.push(vaults[1]);
        _expect(AllocationController.CandidatesNotAscending.selector, abi.encode(vaults[1]));
        _allocate(vaults);
        vaults[2] = vaults[0];
        _expect(AllocationController.CandidatesNotAscending.selector, abi.encode(vaults[0]));
        _allocate(vaults);
    }

    function test_Allocate_RevertWhen_ASeventeenthWouldJoin() public {
        _field(17);
        StrategyVault last = vaults[16];
        vaults.pop();
        _allocate(vaults);
        vm.expectRevert(AllocationController.TooManyHoldings.selector);
        _allocate(_only(last));
    }

    function test_Recall_TakesOnlyWhatIsOverTargetAndOnlyOnce() public {
        _allocate(vaults);
        _round(0);
        _pin(vault, 0.12e18);
        vm.expectEmit(true, false, false, false);
        emit AllocationController.Recalled(10, new uint256[](0));
        assertTrue(index.recall());
        assertFalse(index.recall());
        _round(0);
        assertApproxEqRel(index.cashUSD(), 88_000e18, 1e3);
        assertEq(usd.balanceOf(address(index)), index.cashUSD());
    }

    function test_Recall_TakesAllAtWeightZeroEvenInsideTheBand() public {
        _pin(vault, 0.021e18);
        _allocate(vaults);
        _round(0);
        _round(-5_000);
        _pin(vault, 0);
        assertTrue(index.recall());
        assertFalse(index.recall());
        _round(0);
        assertEq(vault.balanceOf(address(index)), 0);
    }

    function test_Settle_RevertWhen_AHoldingIsUnsettled() public {
        _allocate(vaults);
        _mark(_reachBoundary());
        _expect(AllocationController.VaultNotSettled.selector, abi.encode(vault, 9));
        index.settle();
    }

    function test_Settle_BooksNothingThatAStrangerAddsToItsRequest() public {
        _allocate(vaults);
        market.faucet(address(this), 50_000e18);
        usd.approve(address(vault), 50_000e18);
        vault.requestDeposit(50_000e18, address(index), address(this));
        _round(0);
        assertApproxEqRel(index.totalAssets(), 100_000e18, 10);
    }

    function testFuzz_Redemption_IsPaidWhatItsSliceFetches(uint256 first, uint256 second, int256 moveBps) public {
        (first, second) = (_bound(first, 1, 49_995e18), _bound(second, 1, 49_995e18));
        moveBps = _bound(moveBps, -9_000, 50_000);
        _allocate(vaults);
        _round(0);
        _requestRedeem(index, depositor, first);
        _requestRedeem(index, depositor, second);
        _round(moveBps);
        // forge-lint: disable-next-line(unsafe-typecast) positive
        uint256 price = uint256(1e18 + 0.3e14 * moveBps);
        assertApproxEqAbs(index.maxWithdraw(depositor), (first + second) * price / 1e18, 1e12);
        assertApproxEqRel(index.convertToAssets(1e18), price, 1e7);
    }

    function test_Redemption_LeavesTheStayersWeightsAsTheyWere() public {
        _field(2);
        _allocate(vaults);
        _requestRedeem(index, depositor, 20_000e18);
        _requestRedeem(index, depositor, 40_000e18);
        assertEq(_allocating(vaults[0]), 12_000e18);
        assertEq(vaults[1].pendingDepositRequest(9, address(index)), 12_000e18);
        _round(0);
        assertApproxEqRel(index.maxWithdraw(depositor), 60_000e18, 10);
    }

    function test_Allocate_SpendsNoCashThatLeaversAreOwed() public {
        _field(4);
        _requestRedeem(index, depositor, 60_000e18);
        _allocate(vaults);
        assertEq(index.cashUSD(), 60_000e18);
    }

    function test_Actions_AreKeptInOrder() public {
        _field(2);
        _allocate(vaults);
        _round(0);
        _pin(vaults[0], 0);
        index.recall();
        _requestRedeem(index, depositor, 5);
        _round(0);
        _launch();
        _allocate(_only(vaults[1]));

        assertEq(index.actionCount(), 6);
        _assertAction(0, 9, AllocationController.Kind.Admit, uint160(address(vaults[0])));
        _assertAction(1, 9, AllocationController.Kind.Admit, uint160(address(vaults[1])));
        _assertAction(2, 9, AllocationController.Kind.Allocate, 3);
        _assertAction(3, 10, AllocationController.Kind.Recall, 0);
        _assertAction(4, 10, AllocationController.Kind.Redeem, 5);
        _assertAction(5, 11, AllocationController.Kind.Allocate, 1);
    }

    function _config() internal view override returns (StackConfig memory config) {
        config = super._config();
        config.minEpochs = 5;
    }

    function _round(int256 moveBps) private {
        _seal(vault, _legs(METH, 10_000));
        _movePrice(METH, moveBps);
        _cross();
    }

    function _win(uint256 rounds) private {
        for (uint256 i; i < rounds; ++i) {
            _round(200);
        }
    }

    function _allocate(StrategyVault[] memory candidates) private returns (bool) {
        vm.prank(operator);
        return index.allocate(candidates);
    }

    /// @dev Makes `vaults` an ascending list of `count` vaults at the full weight.
    function _field(uint256 count) private {
        while (vaults.length < count) {
            _pin(_launch(), 0.3e18);
            for (uint256 i = vaults.length - 1; i > 0 && vaults[i] < vaults[i - 1]; --i) {
                (vaults[i], vaults[i - 1]) = (vaults[i - 1], vaults[i]);
            }
        }
    }

    /// @dev Gives a vault a record that earns `weight` and does not decay.
    function _pin(StrategyVault target, int128 weight) private {
        Evidence memory totals = Evidence({
            s: 1e18 + weight * 10 / 3, q: 1e18, through: 100, decided: 5, scoreSum: 250, lastPositionRound: 1
        });
        vm.mockCall(address(target), abi.encodeCall(StrategyVault.evidence, ()), abi.encode(totals));
    }

    function _weightWith(Evidence memory totals) private returns (uint256) {
        vm.mockCall(address(vault), abi.encodeCall(StrategyVault.evidence, ()), abi.encode(totals));
        return index.weightOf(vault);
    }

    function _allocating(StrategyVault target) private view returns (uint256 allocatingUSD) {
        (,, allocatingUSD) = index.holdingOf(target);
    }

    function _assertAction(uint256 place, uint32 boundary, AllocationController.Kind kind, uint256 value) private view {
        (uint32 at, AllocationController.Kind actual, uint216 kept) = index.actions(place);
        assertEq(abi.encode(at, actual, kept), abi.encode(boundary, kind, value));
    }
}
