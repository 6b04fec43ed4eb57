// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Clones} from "@openzeppelin/contracts/proxy/Clones.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Base64} from "@openzeppelin/contracts/utils/Base64.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Strings} from "@openzeppelin/contracts/utils/Strings.sol";
import {AIRunner} from "./AIRunner.sol";
import {IdentityRegistry} from "./IdentityRegistry.sol";
import {IAgentCard} from "./interfaces/IAgentCard.sol";
import {NamesLib} from "./libraries/Names.sol";
import {BPS, STAKE_USD} from "./libraries/Types.sol";
import {IOfficialVaults, Market} from "./Market.sol";
import {ReputationRegistry} from "./ReputationRegistry.sol";
import {StrategyVault} from "./StrategyVault.sol";
import {ValidationRegistry} from "./ValidationRegistry.sol";

/// @notice Launches agents, and says which vaults are official. It has no owner.
contract VaultFactory is IOfficialVaults, IAgentCard {
    uint256 public constant MAX_NAME_BYTES = 64;

    Market public immutable market;
    IdentityRegistry public immutable identity;
    AIRunner public immutable runner;
    address public immutable implementation;

    /// @notice Every official vault, in order of launch.
    StrategyVault[] public vaults;

    event AgentLaunched(
        uint256 indexed agentId,
        StrategyVault indexed vault,
        address indexed owner,
        string name,
        uint16 maxLegBps,
        uint16 maxDailyLossBps
    );

    error MiswiredMarket(address expectedFactory);
    error InvalidName(uint256 length);
    error InvalidRails(uint16 maxLegBps, uint16 maxDailyLossBps);

    constructor(
        Market market_,
        IdentityRegistry identity_,
        ReputationRegistry reputation,
        ValidationRegistry validation
    ) {
        if (address(market_.factory()) != address(this)) {
            revert MiswiredMarket(address(market_.factory()));
        }
        market = market_;
        identity = identity_;
        runner = new AIRunner(market_, identity_, reputation);
        implementation = address(new StrategyVault(market_, validation, address(runner)));
    }

    /// @notice Mints the caller an identity and its official vault. Anyone may, with an allowance for the stake of
    /// 10 test dollars, which is locked for good.
    /// @param name Up to 64 bytes of UTF-8, with no control characters.
    /// @param trader The key that will seal decisions. The identity's owner can replace it.
    /// @param maxLegBps The most of the book that one leg may hold, for good.
    /// @param maxDailyLossBps The loss in a day past which the vault is forced into cash, for good.
    function launchAgent(string calldata name, address trader, uint16 maxLegBps, uint16 maxDailyLossBps)
        external
        returns (uint256 agentId, StrategyVault vault)
    {
        if (bytes(name).length == 0 || bytes(name).length > MAX_NAME_BYTES) {
            revert InvalidName(bytes(name).length);
        }
        NamesLib.requireText(bytes(name));
        if (maxLegBps == 0 || maxLegBps > BPS || maxDailyLossBps == 0 || maxDailyLossBps > BPS) {
            revert InvalidRails(maxLegBps, maxDailyLossBps);
        }
        // The vault's code holds its terms and its name. `StrategyVault.terms` reads this layout.
        uint64 nextId = SafeCast.toUint64(identity.agentCount());
        bytes memory args = abi.encodePacked(nextId, market.currentRound(), maxLegBps, maxDailyLossBps, name);
        vault = StrategyVault(Clones.cloneWithImmutableArgs(implementation, args));
        vaults.push(vault);
        agentId = identity.registerFor(msg.sender, address(vault), SafeCast.toUint96(vaults.length - 1));
        emit AgentLaunched(agentId, vault, msg.sender, name, maxLegBps, maxDailyLossBps);

        vault.initialize();
        runner.setTrader(vault, trader);
        SafeERC20.safeTransferFrom(IERC20(market.usd()), msg.sender, address(vault), STAKE_USD);
    }

    /// @dev Only a launch gives a vault its first trader key, and no key is ever zero.
    function isOfficialVault(address vault) external view returns (bool) {
        return runner.traderOf(StrategyVault(vault)) != address(0);
    }

    function vaultCount() external view returns (uint256) {
        return vaults.length;
    }

    /// @notice A launched agent's ERC-8004 registration file, as a data URI.
    /// @dev The vault is named by a DID, as the official client refuses a file with a kind of service it does not know.
    /// @param cardId Its place in `vaults`.
    function agentURI(uint256 agentId, uint96 cardId) external view returns (string memory) {
        StrategyVault vault = vaults[cardId];
        string memory chain = string.concat("eip155:", Strings.toString(block.chainid), ":");
        string memory about = string.concat(
            '{"type":"https://eips.ethereum.org/EIPS/eip-8004#registration-v1","name":"',
            NamesLib.escape(bytes(vault.name())),
            '","description":"A trading agent in a Mettle arena.","image":"data:image/svg+xml,',
            "%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='-1 -1 2 2'%3E%3Ccircle r='1'/%3E%3C/svg%3E",
            '","services":[{"name":"DID","endpoint":"did:pkh:',
            chain,
            Strings.toHexString(abi.encodePacked(vault))
        );
        string memory json = string.concat(
            about,
            '","version":"v1"}],"x402Support":false,"active":true,"registrations":[{"agentId":',
            Strings.toString(agentId),
            ',"agentRegistry":"',
            chain,
            Strings.toHexString(abi.encodePacked(identity)),
            '"}],"supportedTrust":["reputation"]}'
        );
        return string.concat("data:application/json;base64,", Base64.encode(bytes(json)));
    }
}
