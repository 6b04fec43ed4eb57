// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Test} from "forge-std/Test.sol";
import {Evidence, EvidenceLib} from "../../../src/libraries/Evidence.sol";

contract EvidenceTest is Test {
    uint256 private constant FLOOR = 0.0025e18 * 0.0025e18 / 1e18;

    function test_Floor_Is25BpsAt4HoursAndGrowsWithTheRootOfTheRound() public pure {
        assertEq(EvidenceLib.floorSquared(4 hours), FLOOR);
        assertEq(EvidenceLib.floorSquared(16 hours), 4 * FLOOR);
    }

    function test_Strength_IsZeroWithNoRounds() public pure {
        Evidence memory totals;
        assertEq(totals.strength(0, FLOOR), 0);
    }

    function test_Add_FollowsTheFormula() public pure {
        Evidence memory totals;
        totals.add(1, 0.1e18, FLOOR);
        assertEq(totals.strength(1, FLOOR), 1e18);
        totals.add(2, -0.02e18, FLOOR);
        assertEq(totals.s, 0.099935840296649328e18 - 0.02e18);
        assertApproxEqAbs(totals.q, 0.009987172175797393e18 + 0.0004e18, 10);
        assertEq(totals.through, 2);
    }

    function test_Add_CountsATinyReturnAtTheFloor() public pure {
        Evidence memory totals;
        totals.add(1, 0.000025e18, FLOOR);
        assertEq(totals.q, FLOOR);
        assertEq(totals.strength(1, FLOOR), 0.01e18);
    }

    function test_Add_HalvesAReturnIn1080Rounds() public pure {
        Evidence memory totals;
        totals.add(1, 0.5e18, FLOOR);
        totals.add(1_081, 0, FLOOR);
        assertApproxEqRel(totals.s, 0.25e18, 1e6);
    }

    function test_Add_StaysInItsSlotWhateverPricesDo() public pure {
        Evidence memory totals;
        totals.add(1, type(int256).max, FLOOR);
        assertEq(totals.s, 1_000_000e18);
        // Both sums converge to under 1,600 times one round's share.
        assertLt(uint256(totals.q) * 1_600, type(uint128).max);
    }

    function test_Strength_FadesToZeroOverAnyGap() public pure {
        Evidence memory totals;
        totals.add(1, 0.5e18, FLOOR);
        assertEq(totals.strength(type(uint32).max, FLOOR), 0);
    }

    function testFuzz_IdleRounds_CountAsZeroReturns(int256 returnWad, uint8 gap) public pure {
        Evidence memory stepped;
        Evidence memory jumped;
        returnWad = _bound(returnWad, -1e18, 10e18);
        stepped.add(1, returnWad, FLOOR);
        jumped.add(1, returnWad, FLOOR);
        uint32 end = uint32(gap % 64) + 1;
        for (uint32 boundary = 2; boundary <= end; ++boundary) {
            stepped.add(boundary, 0, FLOOR);
        }
        assertApproxEqAbs(jumped.strength(end, FLOOR), stepped.strength(end, FLOOR), 1e8);
    }

    function testFuzz_Strength_IsAtMostTheRootOfTheRounds(int64[9] memory results) public pure {
        Evidence memory totals;
        for (uint32 i; i < 9; ++i) {
            totals.add(i + 1, results[i], FLOOR);
        }
        assertLe(totals.strength(9, FLOOR), 3e18);
        assertGe(totals.strength(9, FLOOR), -3e18);
    }
}
