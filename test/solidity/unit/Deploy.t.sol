// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Test} from "forge-std/Test.sol";
import {Deploy} from "../../../script/Deploy.s.sol";
import {AllocationController} from "../../../src/AllocationController.sol";
import {Market} from "../../../src/Market.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {VaultFactory} from "../../../src/VaultFactory.sol";

// forge-lint: disable-start(unsafe-cheatcode) the script is driven by the environment and writes a file

/// @dev One test, because all tests share one environment. A variable cannot be unset from here, so the defaults are
/// tested in `test/python/standards/test_deploy.py`.
contract DeployTest is Test {
    string private constant PATH = "cache/deploy-test.json";
    address private constant ANVIL_9 = 0xa0Ee7A142d267C1f36714E4a8F75612F20a79720;
    Deploy private script;
    address private deployer = vm.addr(0xD0);
    address private operator = makeAddr("operator");
    address private reporter = makeAddr("reporter");

    function test_Run_RefusesBadSettingsAndThenDeploys() public {
        script = Deploy(vm.deployCode("Deploy.s.sol"));
        vm.createDir("cache", true);
        vm.chainId(5003);
        vm.warp(20_000 days + 70);

        _refused("METTLE_OPERATOR", vm.toString(deployer), Deploy.SharedKey.selector, abi.encode(deployer));
        _refused("METTLE_REPORTERS", vm.toString(deployer), Deploy.SharedKey.selector, abi.encode(deployer));
        _refused("METTLE_REPORTERS", vm.toString(operator), Deploy.SharedKey.selector, abi.encode(operator));
        _refused("METTLE_OPERATOR", vm.toString(ANVIL_9), Deploy.WellKnownKey.selector, abi.encode(ANVIL_9));
        _refused("METTLE_REPORTERS", vm.toString(ANVIL_9), Deploy.WellKnownKey.selector, abi.encode(ANVIL_9));
        _refused("METTLE_ROUND_SECONDS", "0", Market.RoundTooShort.selector, abi.encode(0));
        _refused("METTLE_ASSETS", "A,B,A", Deploy.InvalidSymbol.selector, abi.encode("A"));
        _refused("METTLE_ASSETS", "A,USD", Deploy.InvalidSymbol.selector, abi.encode("USD"));
        _refused("METTLE_ASSETS", "A,", Deploy.InvalidSymbol.selector, abi.encode(""));

        _configure();
        script.run();
        string memory json = vm.readFile(PATH);
        vm.removeFile(PATH);
        assertEq(vm.parseJsonUint(json, ".chainId"), 5003);
        assertEq(vm.parseJsonString(json, ".note"), "Addresses on a public chain. The money is test money.");
        _assertSettings(json);
        _assertAgents(json);
    }

    function _configure() private {
        vm.setEnv("METTLE_DEPLOYMENT", PATH);
        vm.setEnv("METTLE_DEPLOYER_KEY", "0xd0");
        vm.setEnv("METTLE_OPERATOR", vm.toString(operator));
        vm.setEnv("METTLE_REPORTERS", vm.toString(reporter));
        vm.setEnv("METTLE_QUORUM", "1");
        vm.setEnv("METTLE_ASSETS", "A,B");
        vm.setEnv("METTLE_ROUND_SECONDS", "60");
        vm.setEnv("METTLE_FEE_BPS", "7");
        vm.setEnv("METTLE_MIN_EPOCHS", "3");
        vm.setEnv("METTLE_MIN_SCORE", "48");
    }

    function _refused(string memory name, string memory value, bytes4 selector, bytes memory args) private {
        _configure();
        vm.setEnv(name, value);
        vm.expectRevert(bytes.concat(selector, args));
        script.run();
    }

    function _assertSettings(string memory json) private view {
        Market market = Market(vm.parseJsonAddress(json, ".contracts.Market"));
        assertEq(
            abi.encode(market.genesis(), market.roundLength(), market.feeBps()), abi.encode(20_000 days + 60, 60, 7)
        );
        assertEq(vm.parseJsonAddress(json, ".tokens.B"), address(market.tokens()[1]));
        assertEq(vm.parseJsonAddress(json, ".tokens.USD"), address(market.usd()));
        assertTrue(market.priceSource().isReporter(reporter));
        AllocationController index = AllocationController(vm.parseJsonAddress(json, ".contracts.AllocationController"));
        assertEq(abi.encode(index.owner(), index.minEpochs(), index.minScore()), abi.encode(operator, 3, 48));
        assertEq(index.pendingDepositRequest(1, deployer), 99_990e18);
    }

    function _assertAgents(string memory json) private view {
        VaultFactory factory = VaultFactory(vm.parseJsonAddress(json, ".contracts.VaultFactory"));
        assertEq(factory.vaultCount(), 5);
        for (uint256 i; i < 5; ++i) {
            string memory agent = string.concat(".agents[", vm.toString(i), "]");
            StrategyVault vault = factory.vaults(i);
            assertEq(vm.parseJsonAddress(json, string.concat(agent, ".vault")), address(vault));
            assertEq(vm.parseJsonString(json, string.concat(agent, ".name")), vault.name());
            assertEq(vm.parseJsonUint(json, string.concat(agent, ".agentId")), vault.terms().agentId);
            assertEq(factory.runner().traderOf(vault), operator);
            assertEq(vault.pendingDepositRequest(1, deployer), 9_990e18);
            assertEq(vault.lastSealedRound() + vault.evidence().decided, 0);
        }
    }
}

// forge-lint: disable-end(unsafe-cheatcode)
