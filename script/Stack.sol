// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Vm} from "forge-std/Vm.sol";
import {AIRunner} from "../src/AIRunner.sol";
import {AllocationController} from "../src/AllocationController.sol";
import {ArenaLens} from "../src/ArenaLens.sol";
import {IdentityRegistry} from "../src/IdentityRegistry.sol";
import {IOfficialVaults, Market} from "../src/Market.sol";
import {ReporterQuorum} from "../src/ReporterQuorum.sol";
import {ReputationRegistry} from "../src/ReputationRegistry.sol";
import {ValidationRegistry} from "../src/ValidationRegistry.sol";
import {VaultFactory} from "../src/VaultFactory.sol";

struct StackConfig {
    address operator;
    address[] reporters;
    uint256 quorum;
    string[] symbols;
    uint256 genesis;
    uint256 roundLength;
    uint256 feeBps;
    uint256 minEpochs;
    uint256 minScore;
}

struct Stack {
    IdentityRegistry identity;
    ReputationRegistry reputation;
    ValidationRegistry validation;
    ReporterQuorum reporters;
    Market market;
    VaultFactory factory;
    AIRunner runner;
    AllocationController index;
    ArenaLens lens;
}

/// @notice Deploys and wires the contracts, for the Deploy script and for tests.
/// @dev `deployCode` keeps the bytecode out of the caller, which makes each test quick to compile.
/// @param deployer The account whose nonce the creations use.
function deployStack(Vm vm, address deployer, StackConfig memory config) returns (Stack memory stack) {
    stack.identity = IdentityRegistry(vm.deployCode("IdentityRegistry.sol"));
    stack.reputation = ReputationRegistry(vm.deployCode("ReputationRegistry.sol"));
    stack.reputation.initialize(stack.identity);
    stack.validation = ValidationRegistry(vm.deployCode("ValidationRegistry.sol"));
    stack.validation.initialize(stack.identity);
    stack.reporters = ReporterQuorum(vm.deployCode("ReporterQuorum.sol", abi.encode(config.reporters, config.quorum)));

    IOfficialVaults factory = IOfficialVaults(vm.computeCreateAddress(deployer, vm.getNonce(deployer) + 1));
    bytes memory args =
        abi.encode(stack.reporters, factory, config.symbols, config.genesis, config.roundLength, config.feeBps);
    stack.market = Market(vm.deployCode("Market.sol:Market", args));
    args = abi.encode(stack.market, stack.identity, stack.reputation, stack.validation);
    stack.factory = VaultFactory(vm.deployCode("VaultFactory.sol", args));
    stack.runner = stack.factory.runner();

    args = abi.encode(stack.market, config.operator, config.minEpochs, config.minScore);
    stack.index = AllocationController(vm.deployCode("AllocationController.sol", args));
    stack.lens = ArenaLens(vm.deployCode("ArenaLens.sol", abi.encode(stack.factory, stack.index)));
}
