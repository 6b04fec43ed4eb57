// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IdentityLinked} from "./IdentityLinked.sol";

/// @notice The ERC-8004 Validation Registry. It has no owner and cannot be upgraded.
/// @dev Laid out so that a request and its answer share one slot, and a summary costs the same at any length of history.
/// Requests are kept in one list for each pair of agent and validator, so the two listing views group them by pair.
contract ValidationRegistry is IdentityLinked {
    using SafeCast for uint256;

    struct Record {
        uint64 pairId; // 0 when there is no such request
        uint64 tagId;
        uint64 lastUpdate;
        uint8 response;
        bool answered;
        bool hasResponseHash;
    }

    struct Totals {
        uint64 count;
        uint128 sum;
        uint64 tagId; // kept only in a pair's `usual`
    }

    /// @dev Most validators keep to one tag, so answers with the pair's first tag are counted in one slot.
    struct Pair {
        address validator;
        uint96 agentId;
        bytes32[] requests;
        Totals usual;
        mapping(uint64 tagId => Totals) others; // `ANY_TAG` counts all that `usual` does not
    }

    uint64 private constant ANY_TAG = 0;
    uint8 private constant MAX_RESPONSE = 100;

    uint64 private _pairCount;
    mapping(bytes32 requestHash => Record) private _records;
    mapping(bytes32 requestHash => bytes32) private _responseHashes;
    mapping(uint64 pairId => Pair) private _pairs;
    mapping(uint256 agentId => mapping(address validator => uint64)) private _pairIds;
    mapping(uint256 agentId => uint64[]) private _pairsOfAgent;
    mapping(address validator => uint64[]) private _pairsOfValidator;
    string[] private _tags; // a tag's id is its place here plus one; the empty tag's is 0
    mapping(string tag => uint64) private _tagIds;

    event ValidationRequest(
        address indexed validatorAddress, uint256 indexed agentId, string requestURI, bytes32 indexed requestHash
    );
    event ValidationResponse(
        address indexed validatorAddress,
        uint256 indexed agentId,
        bytes32 indexed requestHash,
        uint8 response,
        string responseURI,
        bytes32 responseHash,
        string tag
    );

    error ZeroValidator();
    error NotAuthorized(uint256 agentId, address caller);
    error RequestExists(bytes32 requestHash);
    error UnknownRequest(bytes32 requestHash);
    error NotValidator(bytes32 requestHash, address caller);
    error ResponseOutOfRange(uint8 response);

    /// @notice Asks a validator for a score. For the agent's owner or operator.
    function validationRequest(
        address validatorAddress,
        uint256 agentId,
        string calldata requestURI,
        bytes32 requestHash
    ) external {
        if (validatorAddress == address(0)) revert ZeroValidator();
        if (!getIdentityRegistry.isAuthorizedOrOwner(msg.sender, agentId)) revert NotAuthorized(agentId, msg.sender);
        if (isRequested(requestHash)) revert RequestExists(requestHash);
        uint64 pairId = _pairFor(agentId, validatorAddress);
        Record storage record = _records[requestHash];
        (record.pairId, record.lastUpdate) = (pairId, block.timestamp.toUint64());
        _pairs[pairId].requests.push(requestHash);
        emit ValidationRequest(validatorAddress, agentId, requestURI, requestHash);
    }

    /// @notice Answers a request, or replaces the answer. For the validator that it names.
    function validationResponse(
        bytes32 requestHash,
        uint8 response,
        string memory responseURI,
        bytes32 responseHash,
        string memory tag
    ) external {
        Record memory record = _existing(requestHash);
        Pair storage pair = _pairs[record.pairId];
        if (msg.sender != pair.validator) revert NotValidator(requestHash, msg.sender);
        if (response > MAX_RESPONSE) revert ResponseOutOfRange(response);

        if (record.answered) _count(pair, record, false);
        (record.tagId, record.response, record.answered) = (_intern(tag), response, true);
        (record.lastUpdate, record.hasResponseHash) = (block.timestamp.toUint64(), responseHash != 0);
        if (record.hasResponseHash) _responseHashes[requestHash] = responseHash;
        _records[requestHash] = record;
        _count(pair, record, true);
        emit ValidationResponse(msg.sender, pair.agentId, requestHash, response, responseURI, responseHash, tag);
    }

    /// @notice A request and its latest answer. One that is pending reads as response 0.
    function getValidationStatus(bytes32 requestHash)
        external
        view
        returns (
            address validatorAddress,
            uint256 agentId,
            uint8 response,
            bytes32 responseHash,
            string memory tag,
            uint256 lastUpdate
        )
    {
        Record memory record = _existing(requestHash);
        Pair storage pair = _pairs[record.pairId];
        if (record.hasResponseHash) responseHash = _responseHashes[requestHash];
        if (record.tagId != ANY_TAG) tag = _tags[record.tagId - 1];
        return (pair.validator, pair.agentId, record.response, responseHash, tag, record.lastUpdate);
    }

    /// @notice The number of answers and their floored mean. An empty list means any validator, an empty tag any tag.
    /// @dev An owner can name any validator, so only a summary for the agent's official vault says anything.
    function getSummary(uint256 agentId, address[] calldata validatorAddresses, string calldata tag)
        external
        view
        returns (uint64 count, uint8 averageResponse)
    {
        uint64 tagId = _tagIds[tag];
        if (tagId == ANY_TAG && bytes(tag).length != 0) return (0, 0);
        uint64[] memory pairIds = _select(agentId, validatorAddresses);
        uint256 sum = 0;
        for (uint256 i; i < pairIds.length; ++i) {
            Pair storage pair = _pairs[pairIds[i]];
            (count, sum) = (count + pair.others[tagId].count, sum + pair.others[tagId].sum);
            if (tagId == ANY_TAG || tagId == pair.usual.tagId) {
                (count, sum) = (count + pair.usual.count, sum + pair.usual.sum);
            }
        }
        if (count != 0) averageResponse = (sum / count).toUint8();
    }

    function getAgentValidations(uint256 agentId) external view returns (bytes32[] memory) {
        return _requestsOf(_pairsOfAgent[agentId]);
    }

    function getValidatorRequests(address validatorAddress) external view returns (bytes32[] memory) {
        return _requestsOf(_pairsOfValidator[validatorAddress]);
    }

    function isRequested(bytes32 requestHash) public view returns (bool) {
        return _records[requestHash].pairId != 0;
    }

    function _pairFor(uint256 agentId, address validator) private returns (uint64 pairId) {
        pairId = _pairIds[agentId][validator];
        if (pairId != 0) return pairId;
        pairId = _pairIds[agentId][validator] = ++_pairCount;
        (_pairs[pairId].validator, _pairs[pairId].agentId) = (validator, agentId.toUint96());
        _pairsOfAgent[agentId].push(pairId);
        _pairsOfValidator[validator].push(pairId);
    }

    function _intern(string memory tag) private returns (uint64 tagId) {
        tagId = _tagIds[tag];
        if (tagId != ANY_TAG || bytes(tag).length == 0) return tagId;
        _tags.push(tag);
        tagId = _tagIds[tag] = _tags.length.toUint64();
    }

    function _count(Pair storage pair, Record memory record, bool add) private {
        if (pair.usual.count == 0 && pair.others[ANY_TAG].count == 0) pair.usual.tagId = record.tagId;
        // slither-disable-next-line incorrect-equality an id, which only shares a struct with a time
        if (record.tagId == pair.usual.tagId) return _adjust(pair.usual, record.response, add);
        _adjust(pair.others[ANY_TAG], record.response, add);
        if (record.tagId != ANY_TAG) _adjust(pair.others[record.tagId], record.response, add);
    }

    function _adjust(Totals storage totals, uint8 response, bool add) private {
        if (add) (totals.count, totals.sum) = (totals.count + 1, totals.sum + response);
        else (totals.count, totals.sum) = (totals.count - 1, totals.sum - response);
    }

    /// @dev A validator that is unknown or listed again becomes pair 0, which has no answers.
    function _select(uint256 agentId, address[] calldata validators) private view returns (uint64[] memory pairIds) {
        if (validators.length == 0) return _pairsOfAgent[agentId];
        pairIds = new uint64[](validators.length);
        for (uint256 i; i < validators.length; ++i) {
            pairIds[i] = _pairIds[agentId][validators[i]];
            for (uint256 j; j < i; ++j) {
                if (validators[j] == validators[i]) pairIds[i] = 0;
            }
        }
    }

    function _requestsOf(uint64[] memory pairIds) private view returns (bytes32[] memory all) {
        uint256 length = 0;
        for (uint256 i; i < pairIds.length; ++i) {
            length += _pairs[pairIds[i]].requests.length;
        }
        all = new bytes32[](length);
        uint256 next = 0;
        for (uint256 i; i < pairIds.length; ++i) {
            bytes32[] memory requests = _pairs[pairIds[i]].requests;
            for (uint256 j; j < requests.length; ++j) {
                all[next++] = requests[j];
            }
        }
    }

    function _existing(bytes32 requestHash) private view returns (Record memory record) {
        record = _records[requestHash];
        // slither-disable-next-line incorrect-equality an id, which only shares a struct with a time
        if (record.pairId == 0) revert UnknownRequest(requestHash);
    }
}
