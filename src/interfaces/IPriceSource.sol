// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

/// @notice Vouches for the prices at a boundary. It is the one party that the arena trusts.
interface IPriceSource {
    /// @notice Reverts unless `proof` vouches for prices at `round` in the calling market.
    /// @return observedAt When the prices were observed.
    /// @return prices One for each of the market's assets, in its order, in dollars with 12 decimals.
    function verify(uint32 round, bytes calldata proof)
        external
        view
        returns (uint256 observedAt, uint256[] memory prices);

    /// @notice Whether `account` has a say in prices, and so may not trade or run the index.
    function isReporter(address account) external view returns (bool);
}
