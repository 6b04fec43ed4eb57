// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC20Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {Base64} from "@openzeppelin/contracts/utils/Base64.sol";
import {AIRunner} from "../../../src/AIRunner.sol";
import {IdentityRegistry} from "../../../src/IdentityRegistry.sol";
import {NamesLib} from "../../../src/libraries/Names.sol";
import {STAKE_HOLDER, STAKE_USD} from "../../../src/libraries/Types.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {VaultFactory} from "../../../src/VaultFactory.sol";
import {UnitTest} from "../utils/UnitTest.sol";

contract VaultFactoryTest is UnitTest {
    VaultFactory private factory;

    function setUp() public override {
        super.setUp();
        factory = stack.factory;
        market.faucet(address(this), STAKE_USD);
        usd.approve(address(factory), STAKE_USD);
    }

    function test_Constructor_RevertWhen_TheMarketNamesAnotherFactory() public {
        _expect(VaultFactory.MiswiredMarket.selector, abi.encode(factory));
        this.deploy("VaultFactory.sol", abi.encode(market, stack.identity, stack.reputation, stack.validation));
    }

    function test_Launch_MintsAnIdentityAndAStakedOfficialVault() public {
        address expected = vm.computeCreateAddress(address(factory), vm.getNonce(address(factory)));
        vm.expectEmit();
        emit VaultFactory.AgentLaunched(0, StrategyVault(expected), address(this), "Ann", 5_000, 700);
        (uint256 agentId, StrategyVault vault) = factory.launchAgent("Ann", trader, 5_000, 700);

        assertEq(stack.identity.ownerOf(agentId), address(this));
        assertEq(stack.identity.getApproved(agentId), address(vault));
        assertEq(runner.traderOf(vault), trader);
        assertTrue(factory.isOfficialVault(address(vault)));
        assertEq(abi.encode(factory.vaultCount(), factory.vaults(0)), abi.encode(1, vault));
        assertEq(abi.encode(vault.name(), vault.symbol()), abi.encode("Ann", "mtlAGENT"));
        assertEq(vault.balanceOf(STAKE_HOLDER), STAKE_USD);
        assertEq(vault.totalAssets(), STAKE_USD);
        assertEq(vault.sharePrice(), 1e18);
        assertEq(usd.balanceOf(address(vault)), STAKE_USD);
    }

    function testFuzz_Launch_FixesTheTerms(uint8 others, uint24 round, uint16 maxLegBps, uint16 maxLossBps) public {
        (maxLegBps, maxLossBps) = (maxLegBps % 10_000 + 1, maxLossBps % 10_000 + 1);
        for (uint256 i; i < others % 4; ++i) {
            vm.prank(stranger);
            stack.identity.register();
        }
        vm.warp(market.timeOf(round));
        (uint256 agentId, StrategyVault vault) = factory.launchAgent("Ann", trader, maxLegBps, maxLossBps);
        assertEq(agentId, others % 4);
        assertEq(abi.encode(vault.terms()), abi.encode(agentId, round, maxLegBps, maxLossBps));
        assertEq(vault.evidence().through, uint256(round) + 1);
    }

    function test_Launch_WritesARegistrationFile() public {
        _launch();
        vm.prank(stranger);
        stack.identity.register();
        string memory name = unicode"\"Zoë\" \\ 龍 🐉";
        (uint256 agentId, StrategyVault vault) = factory.launchAgent(name, trader, 10_000, 10_000);

        string[] memory parts = vm.split(stack.identity.tokenURI(agentId), ",");
        assertEq(parts[0], "data:application/json;base64");
        string memory json = string(Base64.decode(parts[1]));
        assertEq(vm.parseJsonString(json, ".type"), "https://eips.ethereum.org/EIPS/eip-8004#registration-v1");
        assertEq(vm.parseJsonString(json, ".name"), name);
        assertEq(vm.parseJsonString(json, ".services[0].endpoint"), string.concat("did:pkh:", _caip(address(vault))));
        assertEq(vm.parseJsonUint(json, ".registrations[0].agentId"), 2);
        assertEq(vm.parseJsonString(json, ".registrations[0].agentRegistry"), _caip(address(stack.identity)));
    }

    function test_Launch_AnnouncesTheRegistrationFile() public {
        uint256 snapshot = vm.snapshotState();
        factory.launchAgent("Ann", trader, 1, 1);
        string memory uri = stack.identity.tokenURI(0);
        vm.revertToState(snapshot);
        vm.expectEmit();
        emit IdentityRegistry.Registered(0, uri, address(this));
        factory.launchAgent("Ann", trader, 1, 1);
    }

    function test_Launch_RevertWhen_NameInvalid() public {
        _expect(VaultFactory.InvalidName.selector, abi.encode(0));
        factory.launchAgent("", trader, 1, 1);
        _expect(VaultFactory.InvalidName.selector, abi.encode(65));
        factory.launchAgent(string(new bytes(65)), trader, 1, 1);
        _expect(NamesLib.NameNotText.selector, abi.encode(2));
        factory.launchAgent(string(abi.encodePacked("Zo", hex"ff")), trader, 1, 1);
    }

    function test_Launch_RevertWhen_RailsOutOfRange() public {
        uint16[2][4] memory rails = [[uint16(0), 1], [uint16(1), 0], [uint16(10_001), 1], [uint16(1), 10_001]];
        for (uint256 i; i < rails.length; ++i) {
            _expect(VaultFactory.InvalidRails.selector, abi.encode(rails[i]));
            factory.launchAgent("Ann", trader, rails[i][0], rails[i][1]);
        }
    }

    function test_Launch_RevertWhen_NoTrader() public {
        _expect(AIRunner.InvalidTrader.selector, abi.encode(0));
        factory.launchAgent("Ann", address(0), 1, 1);
    }

    function test_Launch_RevertWhen_StakeNotAllowed() public {
        usd.approve(address(factory), 1);
        _expect(IERC20Errors.ERC20InsufficientAllowance.selector, abi.encode(factory, 1, STAKE_USD));
        factory.launchAgent("Ann", trader, 1, 1);
    }

    function test_IsOfficialVault_IsFalseForAllElse() public view {
        assertFalse(factory.isOfficialVault(factory.implementation()));
        assertFalse(factory.isOfficialVault(address(0)));
    }

    function _caip(address account) private pure returns (string memory) {
        return string.concat("eip155:31337:", vm.toLowercase(vm.toString(account)));
    }
}
