// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Test} from "forge-std/Test.sol";
import {CASH, Leg, Legs, LegsLib} from "../../../src/libraries/Legs.sol";

contract LegsTest is Test {
    Leg[] private list;

    function pack(Leg[] calldata legs, uint256 assetCount, uint16 maxLegBps) external pure returns (Legs) {
        return LegsLib.pack(legs, assetCount, maxLegBps);
    }

    function test_Pack_PutsTheFirstLegLowest() public {
        _add(3, 2_500);
        _add(1, 7_500);
        assertEq(Legs.unwrap(this.pack(list, 5, 10_000)), (3 * 2 ** 14 + 2_500) + (2 ** 14 + 7_500) * 2 ** 18);
    }

    function test_Pack_NoLegsIsCash() public view {
        assertTrue(this.pack(list, 5, 10_000).isCash());
        assertEq(CASH.unpack().length, 0);
        assertEq(CASH.find(0), LegsLib.MAX_LEGS);
    }

    function test_Pack_AllowsALegAtTheRailAndAFullBook() public {
        _add(0, 5_000);
        _add(4, 5_000);
        assertEq(this.pack(list, 5, 5_000).count(), 2);
    }

    function testFuzz_Unpack_UndoesPack(uint256 seed) public {
        (Legs legs, uint256[16] memory weights) = _random(seed);
        assertEq(abi.encode(legs.unpack()), abi.encode(list));
        assertEq(legs.isCash(), list.length == 0);
        for (uint8 asset; asset < 16; ++asset) {
            uint256 place = legs.find(asset);
            if (weights[asset] == 0) assertEq(place, LegsLib.MAX_LEGS);
            else assertEq(list[place].asset, asset);
        }
    }

    function testFuzz_Turnover_SumsTheChangeOfEveryWeight(uint256 heldSeed, uint256 wantedSeed) public {
        (Legs held, uint256[16] memory from) = _random(heldSeed);
        (Legs wanted, uint256[16] memory to) = _random(wantedSeed);
        uint256 expected = 0;
        for (uint256 i; i < 16; ++i) {
            expected += from[i] > to[i] ? from[i] - to[i] : to[i] - from[i];
        }
        assertEq(held.turnoverBps(wanted), expected);
    }

    function test_Pack_RevertWhen_FiveLegs() public {
        for (uint8 asset; asset < 5; ++asset) {
            _add(asset, 1);
        }
        _refused(abi.encodeWithSelector(LegsLib.TooManyLegs.selector, 5));
    }

    function test_Pack_RevertWhen_AssetUnknown() public {
        _add(5, 1);
        _refused(abi.encodeWithSelector(LegsLib.UnknownAsset.selector, 5));
    }

    function test_Pack_RevertWhen_LegEmpty() public {
        _add(2, 0);
        _refused(abi.encodeWithSelector(LegsLib.EmptyLeg.selector, 2));
    }

    function test_Pack_RevertWhen_OverTheRail() public {
        _add(2, 6_001);
        _refused(abi.encodeWithSelector(LegsLib.SizeRailExceeded.selector, 6_001, 6_000));
    }

    function test_Pack_RevertWhen_AssetRepeated() public {
        _add(0, 1);
        _add(1, 1);
        _add(0, 1);
        _refused(abi.encodeWithSelector(LegsLib.RepeatedAsset.selector, 0));
    }

    function test_Pack_RevertWhen_OverTheWholeBook() public {
        _add(0, 6_000);
        _add(1, 4_001);
        _refused(abi.encodeWithSelector(LegsLib.OverAllocated.selector, 10_001));
    }

    function _add(uint256 asset, uint256 sizeBps) private {
        // forge-lint: disable-next-line(unsafe-typecast) the tests pass small numbers
        list.push(Leg({asset: uint8(asset), sizeBps: uint16(sizeBps)}));
    }

    function _refused(bytes memory reason) private {
        vm.expectRevert(reason);
        this.pack(list, 5, 6_000);
    }

    function _random(uint256 seed) private returns (Legs, uint256[16] memory weights) {
        delete list;
        uint256 leftBps = 10_000;
        for (uint256 i; i < seed % 5 && leftBps != 0; ++i) {
            uint256 draw = uint256(keccak256(abi.encode(seed, i)));
            if (weights[draw % 16] != 0) continue;
            weights[draw % 16] = 1 + (draw >> 8) % leftBps;
            leftBps -= weights[draw % 16];
            _add(draw % 16, weights[draw % 16]);
        }
        return (this.pack(list, 16, 10_000), weights);
    }
}
