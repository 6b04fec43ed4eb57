// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {AllocationController} from "./AllocationController.sol";
import {Legs} from "./libraries/Legs.sol";
import {Batch} from "./libraries/Requests.sol";
import {Boundary, Outcome} from "./libraries/Types.sol";
import {Market} from "./Market.sol";
import {StrategyVault} from "./StrategyVault.sol";
import {ValidationRegistry} from "./ValidationRegistry.sol";
import {VaultFactory} from "./VaultFactory.sol";

/// @notice Reads much of an arena in one call. It holds nothing, and no other contract depends on it.
/// @dev A vault's whole history is in its state, so a reader needs neither old blocks nor logs for it.
contract ArenaLens {
    struct Status {
        uint256 time;
        uint32 latestMark;
        bool halted;
        uint256 vaultCount;
        uint32 indexOpenBoundary;
        uint256 indexActionCount;
        uint32[] nextBoundaries; // for each vault asked about; 0 when it has none
        Boundary[] nextStates;
    }

    struct Agent {
        StrategyVault vault;
        bytes name; // UTF-8
        address trader;
        StrategyVault.Terms terms;
    }

    struct Crossing {
        bool crossed;
        Outcome outcome;
        Legs legs;
        uint40 sealedAt;
        bytes32 rationaleHash;
        uint256 sharePrice;
        Batch deposits;
        Batch redemptions;
    }

    struct Page {
        Boundary state;
        uint32 pricedBy;
        uint256 observedAt;
        uint256[] prices;
        Batch indexDeposits;
        Batch indexRedemptions;
        Crossing[] crossings; // for each vault asked about
    }

    VaultFactory public immutable factory;
    Market public immutable market;
    AllocationController public immutable index;

    constructor(VaultFactory factory_, AllocationController index_) {
        factory = factory_;
        market = factory_.market();
        index = index_;
    }

    function status(StrategyVault[] calldata vaults) external view returns (Status memory result) {
        (result.time, result.latestMark, result.halted) = (block.timestamp, market.latestMark(), market.halted());
        result.vaultCount = factory.vaultCount();
        (result.indexOpenBoundary, result.indexActionCount) = (index.openBoundary(), index.actionCount());
        (result.nextBoundaries, result.nextStates) = (new uint32[](vaults.length), new Boundary[](vaults.length));
        for (uint256 i; i < vaults.length; ++i) {
            (result.nextBoundaries[i], result.nextStates[i]) = vaults[i].nextStep();
        }
    }

    /// @notice Up to `count` agents in order of launch, from place `first`.
    function agents(uint256 first, uint256 count) external view returns (Agent[] memory list) {
        list = new Agent[](Math.min(count, Math.saturatingSub(factory.vaultCount(), first)));
        for (uint256 i; i < list.length; ++i) {
            StrategyVault vault = factory.vaults(first + i);
            list[i] = Agent({
                vault: vault, name: bytes(vault.name()), trader: factory.runner().traderOf(vault), terms: vault.terms()
            });
        }
    }

    /// @notice Everything that happened at `count` boundaries from `first`.
    function history(StrategyVault[] calldata vaults, uint32 first, uint32 count)
        external
        view
        returns (Page[] memory pages)
    {
        pages = new Page[](count);
        for (uint32 i; i < count; ++i) {
            Page memory page = pages[i];
            (page.state, page.pricedBy, page.observedAt, page.prices) = market.markOf(first + i);
            (page.indexDeposits, page.indexRedemptions) = index.batchesOf(first + i);
            page.crossings = new Crossing[](vaults.length);
            for (uint256 j; j < vaults.length; ++j) {
                _read(page.crossings[j], vaults[j], first + i);
            }
        }
    }

    /// @notice Up to `count` of the index's actions in order, from place `first`.
    function indexActions(uint256 first, uint256 count)
        external
        view
        returns (AllocationController.Action[] memory list)
    {
        list = new AllocationController.Action[](Math.min(count, Math.saturatingSub(index.actionCount(), first)));
        for (uint256 i; i < list.length; ++i) {
            (list[i].boundary, list[i].kind, list[i].value) = index.actions(first + i);
        }
    }

    /// @notice The ValidationRegistry's answers for `count` rounds from `first`; -1 where there is none.
    function scores(StrategyVault vault, uint32 first, uint32 count) external view returns (int16[] memory list) {
        ValidationRegistry validation = vault.validation();
        list = new int16[](count);
        for (uint32 i; i < count; ++i) {
            list[i] = -1;
            if (vault.roundOf(first + i).outcome == Outcome.None) continue;
            (,, uint8 score,, string memory tag,) = validation.getValidationStatus(vault.requestHashOf(first + i));
            // A pending request reads as score 0 too, but a vault tags every answer.
            if (bytes(tag).length != 0) list[i] = int16(uint16(score));
        }
    }

    function _read(Crossing memory crossing, StrategyVault vault, uint32 boundary) private view {
        StrategyVault.Round memory round = vault.roundOf(boundary);
        (crossing.crossed, crossing.outcome, crossing.legs) = (round.crossed, round.outcome, round.legs);
        (crossing.sealedAt, crossing.sharePrice) = (round.sealedAt, round.sharePrice);
        crossing.rationaleHash = vault.rationaleHashOf(boundary);
        (crossing.deposits, crossing.redemptions) = vault.batchesOf(boundary);
    }
}
