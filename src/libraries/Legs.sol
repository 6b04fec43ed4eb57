// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {BPS} from "./Types.sol";

/// @notice A share of the book held in one asset. `asset` indexes the Market's list.
struct Leg {
    uint8 asset;
    uint16 sizeBps;
}

/// @notice Up to four legs in 72 bits, first leg lowest: 4 bits of asset over 14 of size. Zero is cash.
type Legs is uint72;

using LegsLib for Legs global;

Legs constant CASH = Legs.wrap(0);

/// @notice Legs, and the tokens that back each.
struct Position {
    Legs legs;
    uint128[4] units;
}

library LegsLib {
    uint256 internal constant MAX_LEGS = 4;
    uint8 private constant SIZE_BITS = 14;
    uint8 private constant LEG_BITS = 18;

    error TooManyLegs(uint256 count);
    error UnknownAsset(uint8 asset);
    error RepeatedAsset(uint8 asset);
    error EmptyLeg(uint8 asset);
    error SizeRailExceeded(uint16 sizeBps, uint16 maxLegBps);
    error OverAllocated(uint256 totalBps);

    /// @notice Checks a decision's legs and packs them.
    /// @dev Assumes `assetCount <= 16` and `maxLegBps <= BPS`, which make each leg fit its bits.
    function pack(Leg[] calldata legs, uint256 assetCount, uint16 maxLegBps) internal pure returns (Legs) {
        if (legs.length > MAX_LEGS) revert TooManyLegs(legs.length);
        uint72 packed = 0;
        uint256 totalBps = 0;
        for (uint8 i; i < legs.length; ++i) {
            (uint8 asset, uint16 sizeBps) = (legs[i].asset, legs[i].sizeBps);
            if (asset >= assetCount) revert UnknownAsset(asset);
            if (sizeBps == 0) revert EmptyLeg(asset);
            if (sizeBps > maxLegBps) revert SizeRailExceeded(sizeBps, maxLegBps);
            if (find(Legs.wrap(packed), asset) != MAX_LEGS) revert RepeatedAsset(asset);
            totalBps += sizeBps;
            packed |= (uint72(asset) << SIZE_BITS | sizeBps) << (i * LEG_BITS);
        }
        if (totalBps > BPS) revert OverAllocated(totalBps);
        return Legs.wrap(packed);
    }

    function unpack(Legs legs) internal pure returns (Leg[] memory list) {
        list = new Leg[](count(legs));
        for (uint256 i; i < list.length; ++i) {
            list[i] = Leg({asset: assetAt(legs, i), sizeBps: sizeAt(legs, i)});
        }
    }

    function isCash(Legs legs) internal pure returns (bool) {
        return Legs.unwrap(legs) == 0;
    }

    function count(Legs legs) internal pure returns (uint256 n) {
        while (has(legs, n)) ++n;
    }

    function has(Legs legs, uint256 i) internal pure returns (bool) {
        return _from(legs, i) != 0;
    }

    function assetAt(Legs legs, uint256 i) internal pure returns (uint8) {
        // forge-lint: disable-next-line(unsafe-typecast) masked to 4 bits
        return uint8(_from(legs, i) >> SIZE_BITS & 0xf);
    }

    function sizeAt(Legs legs, uint256 i) internal pure returns (uint16) {
        // forge-lint: disable-next-line(unsafe-typecast) masked to 14 bits
        return uint16(_from(legs, i) & 0x3fff);
    }

    /// @return The place of `asset` among the legs, or `MAX_LEGS` when it has none.
    function find(Legs legs, uint8 asset) internal pure returns (uint256) {
        for (uint256 i; has(legs, i); ++i) {
            if (assetAt(legs, i) == asset) return i;
        }
        return MAX_LEGS;
    }

    /// @notice The sum, over all assets, of the change in weight from `held` to `wanted`.
    function turnoverBps(Legs held, Legs wanted) internal pure returns (uint256 total) {
        for (uint256 i; has(held, i); ++i) {
            total += sizeAt(held, i);
        }
        for (uint256 i; has(wanted, i); ++i) {
            uint256 size = sizeAt(wanted, i);
            uint256 place = find(held, assetAt(wanted, i));
            uint256 kept = place == MAX_LEGS ? 0 : sizeAt(held, place);
            total = total + size - 2 * (kept < size ? kept : size);
        }
    }

    /// @dev The legs from place `i` on. A place is at most `MAX_LEGS`, so the product cannot overflow.
    function _from(Legs legs, uint256 i) private pure returns (uint256) {
        unchecked {
            return uint256(Legs.unwrap(legs)) >> (i * LEG_BITS);
        }
    }
}
