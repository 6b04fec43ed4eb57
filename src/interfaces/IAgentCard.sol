// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

/// @notice Writes an agent's ERC-8004 registration file on demand, so that nobody pays to store it.
interface IAgentCard {
    /// @param cardId The writer's own reference, as it gave it to `IdentityRegistry.registerFor`.
    function agentURI(uint256 agentId, uint96 cardId) external view returns (string memory);
}
