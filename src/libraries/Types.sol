// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

uint256 constant WAD = 1e18;
uint256 constant BPS = 10_000;

/// @dev Locked for good in every vault and in the index, so that none is ever empty.
uint256 constant STAKE_USD = 10e18;
address constant STAKE_HOLDER = 0x000000000000000000000000000000000000dEaD;

/// @dev A vault under a billionth of its launch price is ruined. Rounding would pass for returns there, and deposits
/// would multiply the supply until it overflowed, so it takes none and earns no weight.
uint256 constant MIN_SHARE_PRICE = 1e9;

/// @notice What became of a boundary.
enum Boundary {
    Pending,
    Marked,
    Skipped, // priced by the next real mark
    Halted, // priced by the last real mark
    Unneeded // a vault's own view of one that it meets in cash with no decision: no price could matter
}

/// @notice What became of a round's decision.
enum Outcome {
    None,
    Sealed,
    Traded,
    Railed, // the daily-loss rail forced cash
    Void // its boundary was never priced
}
