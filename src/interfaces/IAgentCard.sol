// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

/// @notice Writes an agent's ERC-8004 registration file on demand, so that nobody pays to store it.
interface IAgentCard {
    function agentURI(uint256 agentId, address operator) external view returns (string memory);
}
