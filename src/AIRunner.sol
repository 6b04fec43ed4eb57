// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Multicall} from "@openzeppelin/contracts/utils/Multicall.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IdentityRegistry} from "./IdentityRegistry.sol";
import {Leg} from "./libraries/Legs.sol";
import {Boundary, Outcome} from "./libraries/Types.sol";
import {Market} from "./Market.sol";
import {ReputationRegistry} from "./ReputationRegistry.sol";
import {StrategyVault} from "./StrategyVault.sol";

/// @notice The one door to the vaults: traders seal decisions here, and anyone settles them. It has no owner.
/// @dev `multicall` puts several decisions from one key in one transaction.
contract AIRunner is Multicall {
    struct Decision {
        uint32 round;
        Leg[] legs;
        bytes32 rationaleHash;
        uint256 sealedAt;
        Outcome outcome;
    }

    string public constant YIELD_TAG = "tradingYield";
    /// @dev A WAD fraction is a percentage with 16 decimals.
    uint8 private constant YIELD_DECIMALS = 16;

    address public immutable factory = msg.sender;
    Market public immutable market;
    IdentityRegistry public immutable identity;
    ReputationRegistry public immutable reputation;

    /// @notice The key that seals a vault's decisions. It is set exactly for the official vaults.
    mapping(StrategyVault vault => address) public traderOf;
    mapping(StrategyVault vault => uint32 boundary) public yieldPostedAt;

    event DecisionExecuted(StrategyVault indexed vault, uint32 indexed round, Leg[] legs, bytes32 rationaleHash);
    event TraderSet(StrategyVault indexed vault, address indexed trader);
    event SettlementFailed(StrategyVault indexed vault, bytes reason);
    event YieldPosted(StrategyVault indexed vault, uint32 indexed boundary, uint256 sharePrice);

    error NotTrader(StrategyVault vault, address caller);
    error NotAgentOwner(StrategyVault vault, address caller);
    error NotOfficialVault(StrategyVault vault);
    error InvalidTrader(address trader);
    error NotSelf(address caller);
    error NeedsMoreGas();
    error NothingNewToPost(StrategyVault vault);

    constructor(Market market_, IdentityRegistry identity_, ReputationRegistry reputation_) {
        market = market_;
        identity = identity_;
        reputation = reputation_;
        // An agent's operator may not give it feedback, so an owner could silence `postYield` by approving this contract.
        identity_.declareIndependent();
    }

    /// @notice Seals a vault's decision for the next round. For its trader key, once a round. No legs means cash.
    /// @param rationaleURI Where the reasoning can be read. It appears in the ERC-8004 `ValidationRequest` event.
    function runEpochAI(
        StrategyVault vault,
        uint32 round,
        Leg[] calldata legs,
        string calldata rationaleURI,
        bytes32 rationaleHash
    ) external {
        if (msg.sender != traderOf[vault]) revert NotTrader(vault, msg.sender);
        emit DecisionExecuted(vault, round, legs, rationaleHash);
        vault.seal(round, legs, rationaleURI, rationaleHash);
    }

    /// @notice Takes each vault across up to `maxSteps` of the boundaries that are ready for it. Anyone may.
    /// @dev A vault that fails is reported and left as it was, and the others go on.
    /// @return steps How many boundaries were crossed in all.
    function settle(StrategyVault[] calldata vaults, uint256 maxSteps) external returns (uint256 steps) {
        for (uint256 i; i < vaults.length; ++i) {
            uint256 gasBefore = gasleft();
            try this.advance(vaults[i], maxSteps) returns (uint256 crossed) {
                steps += crossed;
            } catch (bytes memory reason) {
                // Running out of gas must fail the whole call, or a gas estimate would settle for doing nothing.
                if (gasleft() < gasBefore / 8) revert NeedsMoreGas();
                emit SettlementFailed(vaults[i], reason);
            }
        }
    }

    /// @notice One vault's part of `settle`. It is external only so that it can fail alone.
    function advance(StrategyVault vault, uint256 maxSteps) external returns (uint256 steps) {
        if (msg.sender != address(this)) revert NotSelf(msg.sender);
        _requireOfficial(vault);
        (uint32 boundary, uint32 newest) = (0, market.currentRound());
        for (; steps < maxSteps && boundary < newest; ++steps) {
            Boundary state;
            (boundary, state) = vault.nextStep();
            if (state == Boundary.Pending) break;
            vault.settleEpoch(boundary, state);
            vault.startEpoch(boundary, state);
            vault.trade(boundary, state);
        }
    }

    /// @notice Names a vault's trader key: the factory at launch, and afterwards whoever owns the agent's identity.
    function setTrader(StrategyVault vault, address trader) external {
        if (msg.sender != factory) {
            _requireOfficial(vault);
            if (msg.sender != identity.ownerOf(vault.terms().agentId)) revert NotAgentOwner(vault, msg.sender);
        }
        if (trader == address(0) || market.priceSource().isReporter(trader)) revert InvalidTrader(trader);
        traderOf[vault] = trader;
        emit TraderSet(vault, trader);
    }

    /// @notice Posts a vault's exact return since launch to the ReputationRegistry. Anyone may.
    /// @dev The previous post is revoked, so the summary is the latest figure and nobody can pick the good rounds.
    function postYield(StrategyVault vault) external {
        _requireOfficial(vault);
        uint32 boundary = vault.filledThrough();
        if (boundary == yieldPostedAt[vault]) revert NothingNewToPost(vault);
        yieldPostedAt[vault] = boundary;
        (uint256 agentId, uint256 price) = (vault.terms().agentId, vault.sharePrice());
        emit YieldPosted(vault, boundary, price);

        uint64 previous = reputation.getLastIndex(agentId, address(this));
        if (previous != 0) reputation.revokeFeedback(agentId, previous);
        int128 value = SafeCast.toInt128(SafeCast.toInt256(price) - 1e18);
        reputation.giveFeedback(agentId, value, YIELD_DECIMALS, YIELD_TAG, "sinceLaunch", "", "", bytes32(0));
    }

    /// @notice A vault's newest sealed decision. Its round is 0 when there is none.
    function lastDecision(StrategyVault vault) external view returns (Decision memory) {
        _requireOfficial(vault);
        uint32 round = vault.lastSealedRound();
        StrategyVault.Round memory record = vault.roundOf(round);
        return Decision({
            round: round,
            legs: record.legs.unpack(),
            rationaleHash: vault.rationaleHashOf(round),
            sealedAt: record.sealedAt,
            outcome: record.outcome
        });
    }

    function _requireOfficial(StrategyVault vault) private view {
        if (traderOf[vault] == address(0)) revert NotOfficialVault(vault);
    }
}
