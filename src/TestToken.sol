// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// @notice A token with no value, which the Market that made it mints and burns.
contract TestToken is ERC20 {
    address public immutable market = msg.sender;

    error NotMarket(address caller);

    constructor(string memory symbol_) ERC20(string.concat("Mettle test ", symbol_), symbol_) {}

    /// @notice Takes `given` from `account` and gives it `received`, moving only the difference.
    function exchange(address account, uint256 given, uint256 received) external {
        if (msg.sender != market) revert NotMarket(msg.sender);
        if (received > given) _mint(account, received - given);
        else if (given > received) _burn(account, given - received);
    }
}
