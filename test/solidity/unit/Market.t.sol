// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {CASH, Legs, Position} from "../../../src/libraries/Legs.sol";
import {Boundary} from "../../../src/libraries/Types.sol";
import {Market} from "../../../src/Market.sol";
import {TestToken} from "../../../src/TestToken.sol";
import {UnitTest} from "../utils/UnitTest.sol";

contract MarketTest is UnitTest {
    Position private none;

    function test_Constructor_DerivesItsDelaysFromTheRound() public {
        _assertDelays(1 minutes, [uint256(5), 15, 10 minutes, 7 days]);
        _assertDelays(4 hours, [uint256(60), 5 minutes, 4 hours, 7 days]);
        _assertDelays(7 days, [uint256(60), 5 minutes, 1 days, 21 days]);
    }

    function test_Constructor_MakesATokenForEachAsset() public view {
        TestToken[] memory tokens = market.tokens();
        assertEq(tokens.length, 5);
        assertEq(tokens[FBTC].symbol(), "fBTC");
        assertEq(usd.name(), "Mettle test USD");
        assertEq(usd.market(), address(market));
    }

    function test_Constructor_RevertWhen_SettingsOutOfRange() public {
        _expect(Market.RoundTooShort.selector, abi.encode(59));
        _market(1, 59, 10);
        _expect(Market.FeeTooHigh.selector, abi.encode(101));
        _market(1, 60, 101);
        _expect(Market.InvalidAssetCount.selector, abi.encode(0));
        _market(0, 60, 10);
        _expect(Market.InvalidAssetCount.selector, abi.encode(16));
        _market(16, 60, 10);
    }

    function testFuzz_Clock_PutsEachMomentInOneRound(uint40 elapsed) public {
        vm.warp(GENESIS + elapsed);
        uint32 round = market.currentRound();
        assertLe(market.timeOf(round), GENESIS + elapsed);
        assertGt(market.timeOf(round + 1), GENESIS + elapsed);
    }

    function test_Clock_IsRoundZeroBeforeGenesis() public {
        vm.warp(GENESIS - 1 days);
        assertEq(market.currentRound(), 0);
    }

    function test_Faucet_GivesUpToItsLimit() public {
        market.faucet(stranger, 1_000_000e18);
        assertEq(usd.balanceOf(stranger), 1_000_000e18);
        _expect(Market.OverFaucetLimit.selector, abi.encode(1_000_000e18 + 1));
        market.faucet(stranger, 1_000_000e18 + 1);
    }

    function test_Token_RevertWhen_CallerNotTheMarket() public {
        _expect(TestToken.NotMarket.selector, abi.encode(this));
        usd.exchange(stranger, 0, 1);
    }

    function testFuzz_Mark_KeepsEveryPrice(uint80[15] memory draws, uint8 count) public {
        market = _market(uint256(count % 15) + 1, ROUND, 10);
        delete prices;
        for (uint256 i; i <= count % 15; ++i) {
            prices.push(draws[i] == 0 ? 1 : draws[i]);
        }
        vm.warp(GENESIS + 9 * ROUND);
        bytes memory proof = _proof(1, GENESIS + ROUND + 300, prices);
        vm.expectEmit();
        emit Market.Marked(1, GENESIS + ROUND + 300, prices);
        market.mark(1, proof);
        (Boundary state, uint32 pricedBy, uint256 observedAt, uint256[] memory stored) = market.markOf(1);
        assertEq(abi.encode(state, pricedBy, observedAt), abi.encode(Boundary.Marked, 1, GENESIS + ROUND + 300));
        assertEq(stored, prices);
    }

    function test_Mark_OutOfOrderKeepsTheLatest() public {
        vm.warp(market.timeOf(3));
        _mark(3);
        _mark(1);
        assertEq(market.latestMark(), 3);
        (Boundary state,,, uint256[] memory stored) = market.markOf(2);
        assertTrue(state == Boundary.Pending);
        assertEq(stored.length, 0);
    }

    function test_Mark_RevertWhen_BoundaryNotReached() public {
        vm.warp(GENESIS + ROUND - 1);
        _refusedMark(1, GENESIS + ROUND, Market.BoundaryNotReached.selector, abi.encode(1));
        _refusedMark(0, GENESIS, Market.BoundaryNotReached.selector, abi.encode(0));
    }

    function test_Mark_RevertWhen_AlreadyMarked() public {
        _cross();
        _refusedMark(1, GENESIS + ROUND, Market.AlreadyResolved.selector, abi.encode(1));
    }

    function test_Mark_RevertWhen_ObservedOutOfWindow() public {
        (uint256 at, bytes4 reason) = (GENESIS + ROUND, Market.ObservedOutOfWindow.selector);
        vm.warp(at + 10);
        _refusedMark(1, at - 1, reason, abi.encode(at - 1, at, at + 10));
        _refusedMark(1, at + 11, reason, abi.encode(at + 11, at, at + 10));
        vm.warp(at + 1 hours);
        _refusedMark(1, at + 301, reason, abi.encode(at + 301, at, at + 300));
    }

    function test_Mark_RevertWhen_PricesMalformed() public {
        _reachBoundary();
        prices[2] = 0;
        _refusedMark(1, GENESIS + ROUND, Market.InvalidPrice.selector, abi.encode(2, 0));
        prices[2] = 2 ** 80;
        _refusedMark(1, GENESIS + ROUND, Market.InvalidPrice.selector, abi.encode(2, 2 ** 80));
        prices.pop();
        _refusedMark(1, GENESIS + ROUND, Market.WrongPriceCount.selector, abi.encode(4, 5));
    }

    function test_Skip_CarriesAGapToTheNextRealMarkInPieces() public {
        vm.warp(market.timeOf(4));
        _mark(4);
        vm.expectEmit();
        emit Market.Skipped(2, 3, 4);
        market.skip(2, 3);
        market.skip(1, 1);
        for (uint32 boundary = 1; boundary <= 3; ++boundary) {
            _assertResolved(boundary, Boundary.Skipped, 4);
        }
        _refusedMark(1, GENESIS + ROUND, Market.AlreadyResolved.selector, abi.encode(1));
    }

    function test_Skip_RevertWhen_RangeWrong() public {
        vm.warp(market.timeOf(4));
        _mark(2);
        _mark(4);
        _expect(Market.InvalidRange.selector, abi.encode(0, 1));
        market.skip(0, 1);
        _expect(Market.InvalidRange.selector, abi.encode(3, 1));
        market.skip(3, 1);
        _expect(Market.NoLaterMark.selector, abi.encode(5));
        market.skip(5, 5);
        _expect(Market.AlreadyResolved.selector, abi.encode(2));
        market.skip(1, 3);
    }

    function test_Skip_RevertWhen_TooEarly() public {
        market = _market(5, 60, 10);
        vm.warp(GENESIS + 60 + 10 minutes - 1);
        _mark(2);
        _expect(Market.TooEarly.selector, abi.encode(GENESIS + 60 + 10 minutes));
        market.skip(1, 1);
        vm.warp(GENESIS + 60 + 10 minutes);
        market.skip(1, 1);
    }

    function test_Halt_PricesLaterBoundariesAtTheLastMark() public {
        vm.warp(market.timeOf(2));
        _mark(2);
        uint256 allowedAt = market.timeOf(3) + 7 days;
        vm.warp(allowedAt - 1);
        _expect(Market.TooEarly.selector, abi.encode(allowedAt));
        market.halt();
        vm.warp(allowedAt);
        vm.expectEmit();
        emit Market.Halted(2);
        market.halt();
        _assertResolved(3, Boundary.Halted, 2);
        _assertResolved(market.currentRound() + 1, Boundary.Pending, 0);
        _assertResolved(1, Boundary.Pending, 0);
        market.skip(1, 1);
        _assertResolved(1, Boundary.Skipped, 2);
    }

    function test_Halt_EndsMarksAndSealsForGood() public {
        _halt();
        _refusedMark(1, GENESIS + ROUND, Market.MarketHalted.selector, "");
        vm.expectRevert(Market.MarketHalted.selector);
        market.halt();
        vm.expectRevert(Market.MarketHalted.selector);
        market.requireSealable(44);
    }

    function test_RequireSealable_OnlyForTheNextRoundUntilTheLead() public {
        vm.warp(GENESIS + 2 * ROUND - 61);
        market.requireSealable(2);
        _expect(Market.NotNextRound.selector, abi.encode(1, 2));
        market.requireSealable(1);
        _expect(Market.NotNextRound.selector, abi.encode(3, 2));
        market.requireSealable(3);
        vm.warp(GENESIS + 2 * ROUND - 60);
        _expect(Market.SealingClosed.selector, abi.encode(2, GENESIS + 2 * ROUND - 60));
        market.requireSealable(2);
    }

    function testFuzz_Swap_LosesTheFeeAndRoundingAlone(uint256 bookUSD, uint72 sizeBps, uint80 price) public {
        (bookUSD, sizeBps) = (_bound(bookUSD, 0, 1_000_000e18), sizeBps % 10_000 + 1);
        prices[METH] = price == 0 ? 1 : price;
        address vault = address(_launch());
        market.faucet(vault, bookUSD);
        _cross();
        vm.prank(vault);
        (Position memory bought, uint256 cashUSD) = market.swap(1, none, Legs.wrap(sizeBps), bookUSD);

        uint256 feeUSD = (bookUSD * sizeBps * 10 + 1e8 - 1) / 1e8;
        uint256 worthUSD = cashUSD + market.valueOf(1, bought);
        assertLe(worthUSD, bookUSD - feeUSD);
        assertApproxEqAbs(worthUSD, bookUSD - feeUSD, prices[METH] / 1e12 + 1);
        assertEq(usd.balanceOf(vault), 10e18 + cashUSD);
        assertEq(market.tokens()[METH].balanceOf(vault), bought.units[0]);
    }

    function test_Swap_RevertWhen_CallerNotOfficial() public {
        _cross();
        _expect(Market.NotOfficialVault.selector, abi.encode(this));
        market.swap(1, none, CASH, 0);
    }

    function test_ValueOf_RevertWhen_NotPriced() public {
        _expect(Market.NotPriced.selector, abi.encode(1));
        market.valueOf(1, none);
    }

    function _market(uint256 assets, uint256 roundLength, uint256 feeBps) private returns (Market) {
        bytes memory args =
            abi.encode(stack.reporters, stack.factory, new string[](assets), GENESIS, roundLength, feeBps);
        return Market(this.deploy("Market.sol:Market", args));
    }

    function _refusedMark(uint32 boundary, uint256 observedAt, bytes4 selector, bytes memory args) private {
        bytes memory proof = _proof(boundary, observedAt, prices);
        _expect(selector, args);
        market.mark(boundary, proof);
    }

    function _assertResolved(uint32 boundary, Boundary state, uint32 pricedBy) private view {
        (Boundary actual, uint32 by) = market.resolve(boundary);
        assertEq(abi.encode(actual, by), abi.encode(state, pricedBy));
    }

    function _assertDelays(uint256 roundLength, uint256[4] memory expected) private {
        Market made = _market(1, roundLength, 100);
        bytes memory actual = abi.encode(made.sealLead(), made.markTolerance(), made.skipDelay(), made.gracePeriod());
        assertEq(actual, abi.encode(expected));
    }
}
