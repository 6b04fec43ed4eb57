// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {Strings} from "@openzeppelin/contracts/utils/Strings.sol";
import {Script, console} from "forge-std/Script.sol";
import {AsyncVault} from "../src/AsyncVault.sol";
import {STAKE_USD} from "../src/libraries/Types.sol";
import {Market} from "../src/Market.sol";
import {StrategyVault} from "../src/StrategyVault.sol";
import {TestToken} from "../src/TestToken.sol";
import {Stack, StackConfig, deployStack} from "./Stack.sol";

/// @notice Deploys the stack, launches and funds five agents, and writes `deployed.json`. Records start empty.
/// @dev Settings come from the environment; `docs/operating.md` lists them. On chain 31337 all have defaults.
contract Deploy is Script {
    uint256 private constant LOCAL_CHAIN = 31337;
    string private constant ANVIL_MNEMONIC = "test test test test test test test test test test test junk";
    uint256 private constant CAPITAL_USD = 10_000e18;
    uint256 private constant INDEX_USD = 100_000e18;

    string[5] private _names =
        ["Momentum Alpha", "Breakout Hunter", "Volatility Harvester", "Steady Yield", "Mean Reversion"];
    Stack private _stack;

    error WellKnownKey(address account);
    error SharedKey(address account);
    error InvalidSymbol(string symbol);

    function run() external {
        uint256 firstBlock = block.number;
        address deployer = _deployer();
        StackConfig memory config = _config();
        _checkKeys(deployer, config);
        _checkSymbols(config.symbols);
        vm.startBroadcast(deployer);
        _stack = deployStack(vm, deployer, config);

        string memory agents = "";
        for (uint256 i; i < _names.length; ++i) {
            agents = string.concat(agents, i == 0 ? "" : ",", _launch(_names[i], deployer, config.operator));
        }
        _fund(_stack.index, INDEX_USD, deployer);
        vm.stopBroadcast();
        _write(firstBlock, agents);
    }

    /// @dev Uses `METTLE_DEPLOYER_KEY`, or else the wallet given to forge, or else anvil's first account.
    function _deployer() private returns (address) {
        uint256 key = _number("METTLE_DEPLOYER_KEY", 0);
        if (key == 0 && msg.sender == DEFAULT_SENDER) key = vm.deriveKey(ANVIL_MNEMONIC, 0);
        return key == 0 ? msg.sender : vm.rememberKey(key);
    }

    function _config() private view returns (StackConfig memory config) {
        config.operator = vm.envExists("METTLE_OPERATOR") ? vm.envAddress("METTLE_OPERATOR") : _anvilAccount(1);
        config.reporters = new address[](1);
        config.reporters[0] = _anvilAccount(2);
        if (vm.envExists("METTLE_REPORTERS")) config.reporters = vm.envAddress("METTLE_REPORTERS", ",");
        config.quorum = _number("METTLE_QUORUM", config.reporters.length / 2 + 1);
        config.symbols = vm.split(vm.envOr("METTLE_ASSETS", string("mETH,fBTC,MNT,MI4,USDY")), ",");
        config.roundLength = _number("METTLE_ROUND_SECONDS", 4 hours);
        if (config.roundLength == 0) revert Market.RoundTooShort(0);
        config.genesis = block.timestamp - block.timestamp % config.roundLength;
        config.feeBps = _number("METTLE_FEE_BPS", 10);
        config.minEpochs = _number("METTLE_MIN_EPOCHS", 30);
        config.minScore = _number("METTLE_MIN_SCORE", 49);
    }

    /// @dev `envOr` would take a mistyped value for a missing one, and deploy the default for good.
    function _number(string memory name, uint256 default_) private view returns (uint256) {
        return vm.envExists(name) ? vm.envUint(name) : default_;
    }

    /// @dev Tokens are known by symbol, in `deployed.json` and from there on.
    function _checkSymbols(string[] memory symbols) private pure {
        for (uint256 i; i < symbols.length; ++i) {
            bool valid = bytes(symbols[i]).length != 0 && !Strings.equal(symbols[i], "USD");
            for (uint256 j; valid && j < i; ++j) {
                valid = !Strings.equal(symbols[i], symbols[j]);
            }
            if (!valid) revert InvalidSymbol(symbols[i]);
        }
    }

    function _checkKeys(address deployer, StackConfig memory config) private view {
        if (deployer == config.operator) revert SharedKey(deployer);
        _refuseWellKnown(deployer);
        _refuseWellKnown(config.operator);
        for (uint256 i; i < config.reporters.length; ++i) {
            address reporter = config.reporters[i];
            if (reporter == deployer || reporter == config.operator) revert SharedKey(reporter);
            _refuseWellKnown(reporter);
        }
    }

    function _refuseWellKnown(address account) private view {
        for (uint32 i; block.chainid != LOCAL_CHAIN && i < 10; ++i) {
            if (account == _anvilAccount(i)) revert WellKnownKey(account);
        }
    }

    function _launch(string memory name, address deployer, address trader) private returns (string memory) {
        _stack.market.faucet(deployer, STAKE_USD);
        _stack.market.usd().approve(address(_stack.factory), STAKE_USD);
        (uint256 agentId, StrategyVault vault) = _stack.factory.launchAgent(name, trader, 10_000, 2_000);
        _fund(vault, CAPITAL_USD, deployer);
        vm.serializeString(name, "name", name);
        vm.serializeUint(name, "agentId", agentId);
        return vm.serializeAddress(name, "vault", address(vault));
    }

    /// @dev With the stake, the vault holds `totalUSD` from the next boundary.
    function _fund(AsyncVault vault, uint256 totalUSD, address deployer) private {
        uint256 amount = totalUSD - STAKE_USD;
        _stack.market.faucet(deployer, amount);
        IERC20(vault.asset()).approve(address(vault), amount);
        vault.requestDeposit(amount, deployer, deployer);
    }

    function _write(uint256 firstBlock, string memory agents) private {
        string memory note = block.chainid == LOCAL_CHAIN
            ? "Addresses on a fresh local chain (anvil). Nothing here is deployed on a public network."
            : "Addresses on a public chain. The money is test money.";
        string memory json = string.concat(
            string.concat('{"note":"', note, '","chainId":', vm.toString(block.chainid)),
            string.concat(',"deploymentBlock":', vm.toString(firstBlock), ',"tokens":', _tokens()),
            string.concat(',"contracts":', _contracts(), ',"agents":[', agents, "]}")
        );
        string memory path = vm.envOr("METTLE_DEPLOYMENT", string("deployed.json"));
        vm.writeJson(json, path);
        console.log("Wrote", path);
    }

    function _tokens() private returns (string memory) {
        TestToken[] memory tokens = _stack.market.tokens();
        for (uint256 i; i < tokens.length; ++i) {
            vm.serializeAddress("tokens", tokens[i].symbol(), address(tokens[i]));
        }
        return vm.serializeAddress("tokens", "USD", address(_stack.market.usd()));
    }

    function _contracts() private returns (string memory) {
        vm.serializeAddress("contracts", "IdentityRegistry", address(_stack.identity));
        vm.serializeAddress("contracts", "ReputationRegistry", address(_stack.reputation));
        vm.serializeAddress("contracts", "ValidationRegistry", address(_stack.validation));
        vm.serializeAddress("contracts", "ReporterQuorum", address(_stack.reporters));
        vm.serializeAddress("contracts", "Market", address(_stack.market));
        vm.serializeAddress("contracts", "VaultFactory", address(_stack.factory));
        vm.serializeAddress("contracts", "StrategyVault", _stack.factory.implementation());
        vm.serializeAddress("contracts", "AIRunner", address(_stack.runner));
        vm.serializeAddress("contracts", "AllocationController", address(_stack.index));
        return vm.serializeAddress("contracts", "ArenaLens", address(_stack.lens));
    }

    function _anvilAccount(uint32 index) private pure returns (address) {
        return vm.addr(vm.deriveKey(ANVIL_MNEMONIC, index));
    }
}
