// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {BPS, WAD} from "./Types.sol";

/// @notice A vault's running totals, from which the index weighs it at a cost that is flat in history.
struct Evidence {
    int128 s; // decayed sum of returns
    uint128 q; // decayed sum of their squares, each at least the floor's
    uint32 through; // the boundary up to which rounds are counted
    uint32 decided;
    uint64 scoreSum;
    uint32 lastPositionRound;
}

using EvidenceLib for Evidence global;

/// @dev All fractions are WADs. Mirrored by `agent/ledger/evidence.py`.
library EvidenceLib {
    using SafeCast for uint256;
    using SafeCast for int256;

    /// @dev 2^(-1/1080): a round's return counts half as much 1,080 rounds later.
    uint256 private constant DECAY = 0.999358402966493287e18;
    uint256 private constant DECAY_SQUARED = DECAY * DECAY / WAD;
    uint256 private constant FLOOR_AT_4H = 25 * WAD / BPS;
    int256 private constant ONE = 1e18;
    /// @dev Keeps both sums inside their slot whatever prices do.
    int256 private constant MAX_RETURN = 1_000_000e18;

    /// @notice The least that a round adds to `q`. It keeps dust positions and a yield line from counting as skill.
    function floorSquared(uint256 roundLength) internal pure returns (uint256) {
        return FLOOR_AT_4H * FLOOR_AT_4H * roundLength / (WAD * 4 hours);
    }

    /// @notice Counts the return of the round that ended at `boundary`, after any idle rounds before it.
    function add(Evidence memory self, uint32 boundary, int256 returnWad, uint256 floor) internal pure {
        (int256 s, uint256 q) = _at(self, boundary - 1, floor);
        int256 x = returnWad < MAX_RETURN ? returnWad : MAX_RETURN;
        self.s = (s * DECAY.toInt256() / ONE + x).toInt128();
        self.q = (q * DECAY_SQUARED / WAD + Math.max((x * x).toUint256() / WAD, floor)).toUint128();
        self.through = boundary;
    }

    /// @notice `s / sqrt(q)` once the rounds up to `boundary` have passed idle.
    function strength(Evidence memory self, uint32 boundary, uint256 floor) internal pure returns (int256) {
        (int256 s, uint256 q) = _at(self, boundary, floor);
        return q == 0 ? int256(0) : s * ONE / Math.sqrt(q * WAD).toInt256();
    }

    /// @dev An idle round returns zero, so any number of them is one power and one geometric sum.
    // slither-disable-next-line divide-before-multiply WADs are rescaled after each product
    function _at(Evidence memory self, uint32 boundary, uint256 floor) private pure returns (int256 s, uint256 q) {
        if (boundary <= self.through) return (self.s, self.q);
        uint256 decay = _power(DECAY, boundary - self.through);
        uint256 squared = decay * decay / WAD;
        s = self.s * decay.toInt256() / ONE;
        q = self.q * squared / WAD + floor * (WAD - squared) / (WAD - DECAY_SQUARED);
    }

    // slither-disable-next-line divide-before-multiply WADs are rescaled after each product
    function _power(uint256 base, uint256 exponent) private pure returns (uint256 result) {
        for (result = WAD; exponent != 0; exponent >>= 1) {
            if (exponent & 1 == 1) result = result * base / WAD;
            base = base * base / WAD;
        }
    }
}
