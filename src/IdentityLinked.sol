// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IdentityRegistry} from "./IdentityRegistry.sol";

/// @notice The link that ERC-8004 gives the Reputation and Validation registries to the Identity Registry.
abstract contract IdentityLinked {
    address private immutable _deployer = msg.sender;
    IdentityRegistry public getIdentityRegistry;

    event Initialized(IdentityRegistry identityRegistry);

    error CannotInitialize();

    /// @notice Sets the link for good. Only the deployer may, so that nobody can get in between its transactions.
    function initialize(IdentityRegistry identityRegistry_) external {
        if (msg.sender != _deployer || address(getIdentityRegistry) != address(0)) revert CannotInitialize();
        getIdentityRegistry = identityRegistry_;
        emit Initialized(identityRegistry_);
    }
}
