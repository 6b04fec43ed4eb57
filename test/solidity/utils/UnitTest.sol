// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AsyncVault} from "../../../src/AsyncVault.sol";
import {STAKE_USD} from "../../../src/libraries/Types.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {ArenaTest} from "./ArenaTest.sol";

/// @notice More verbs, for tests of one function at a time.
abstract contract UnitTest is ArenaTest {
    /// @dev External, so that a test can expect a constructor to revert.
    function deploy(string memory artifact, bytes memory args) external returns (address) {
        return vm.deployCode(artifact, args);
    }

    /// @dev With the stake, the vault is worth `totalUSD` at the boundary that this crosses.
    function _fund(AsyncVault vault, uint256 totalUSD) internal {
        _requestDeposit(vault, depositor, totalUSD - STAKE_USD);
        _cross();
        vm.prank(depositor);
        vault.deposit(totalUSD - STAKE_USD, depositor);
    }

    function _requestRedeem(AsyncVault vault, address account, uint256 shares) internal returns (uint256 requestId) {
        vm.prank(account);
        return vault.requestRedeem(shares, account, account);
    }

    function _halt() internal {
        vm.warp(market.timeOf(market.latestMark() + 1) + market.gracePeriod());
        market.halt();
    }

    function _only(StrategyVault vault) internal pure returns (StrategyVault[] memory list) {
        list = new StrategyVault[](1);
        list[0] = vault;
    }

    function _list(address first) internal pure returns (address[] memory list) {
        list = new address[](1);
        list[0] = first;
    }

    function _list(address first, address second) internal pure returns (address[] memory list) {
        list = new address[](2);
        (list[0], list[1]) = (first, second);
    }

    /// @dev Expects the next call to revert with exactly this error.
    function _expect(bytes4 selector, bytes memory args) internal {
        vm.expectRevert(bytes.concat(selector, args));
    }
}
