// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IdentityLinked} from "./IdentityLinked.sol";

/// @notice The ERC-8004 Reputation Registry. It has no owner and cannot be upgraded.
/// @dev Every write costs the same at any length of history. The listing views walk it, and are meant for calls.
contract ReputationRegistry is IdentityLinked {
    using SafeCast for uint256;

    struct Feedback {
        int128 value;
        uint8 valueDecimals;
        bool isRevoked;
        uint64 responseCount;
        string tag1;
        string tag2;
    }

    /// @dev Where a feedback stands: the client's feedback number `index`, from 1.
    struct Place {
        address client;
        uint64 index;
    }

    struct Listing {
        address[] clients;
        uint64[] indexes;
        int128[] values;
        uint8[] valueDecimals;
        string[] tag1s;
        string[] tag2s;
        bool[] revoked;
    }

    uint8 private constant MAX_DECIMALS = 18;
    int128 private constant MAX_VALUE = 1e38;

    mapping(uint256 agentId => address[]) private _clients;
    // slither-disable-next-line uninitialized-state `_store` writes it through a storage pointer
    mapping(uint256 agentId => mapping(address client => Feedback[])) private _feedback;
    mapping(bytes32 feedbackAndResponder => uint64) private _responseCounts;

    event NewFeedback(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        int128 value,
        uint8 valueDecimals,
        string indexed indexedTag1,
        string tag1,
        string tag2,
        string endpoint,
        string feedbackURI,
        bytes32 feedbackHash
    );
    event FeedbackRevoked(uint256 indexed agentId, address indexed clientAddress, uint64 indexed feedbackIndex);
    event ResponseAppended(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        address indexed responder,
        string responseURI,
        bytes32 responseHash
    );

    error TooManyDecimals(uint8 valueDecimals);
    error ValueOutOfRange(int128 value);
    error SelfFeedback(uint256 agentId, address client);
    error UnknownFeedback(uint256 agentId, address client, uint64 feedbackIndex);
    error AlreadyRevoked(uint64 feedbackIndex);
    error EmptyResponseURI();
    error NoClients();

    /// @notice Rates an agent. For anyone but its owner and operators.
    function giveFeedback(
        uint256 agentId,
        int128 value,
        uint8 valueDecimals,
        string memory tag1,
        string memory tag2,
        string memory endpoint,
        string memory feedbackURI,
        bytes32 feedbackHash
    ) external {
        uint64 index = _store(agentId, value, valueDecimals, tag1, tag2);
        emit NewFeedback(
            agentId, msg.sender, index, value, valueDecimals, tag1, tag1, tag2, endpoint, feedbackURI, feedbackHash
        );
    }

    function revokeFeedback(uint256 agentId, uint64 feedbackIndex) external {
        Feedback storage feedback = _existing(agentId, msg.sender, feedbackIndex);
        if (feedback.isRevoked) revert AlreadyRevoked(feedbackIndex);
        feedback.isRevoked = true;
        emit FeedbackRevoked(agentId, msg.sender, feedbackIndex);
    }

    /// @notice Answers a feedback. Anyone may.
    function appendResponse(
        uint256 agentId,
        address clientAddress,
        uint64 feedbackIndex,
        string calldata responseURI,
        bytes32 responseHash
    ) external {
        if (bytes(responseURI).length == 0) revert EmptyResponseURI();
        ++_existing(agentId, clientAddress, feedbackIndex).responseCount;
        ++_responseCounts[_responseKey(agentId, clientAddress, feedbackIndex, msg.sender)];
        emit ResponseAppended(agentId, clientAddress, feedbackIndex, msg.sender, responseURI, responseHash);
    }

    /// @notice The mean of the named clients' standing feedback, cut toward zero to its most frequent decimals.
    function getSummary(uint256 agentId, address[] memory clientAddresses, string memory tag1, string memory tag2)
        external
        view
        returns (uint64 count, int128 summaryValue, uint8 summaryValueDecimals)
    {
        if (clientAddresses.length == 0) revert NoClients();
        (Place[] memory places, uint256 found) = _matching(agentId, clientAddresses, tag1, tag2, false);
        if (found != 0) (summaryValue, summaryValueDecimals) = _mean(agentId, places, found);
        count = found.toUint64();
    }

    function readFeedback(uint256 agentId, address clientAddress, uint64 feedbackIndex)
        external
        view
        returns (int128 value, uint8 valueDecimals, string memory tag1, string memory tag2, bool isRevoked)
    {
        Feedback storage feedback = _existing(agentId, clientAddress, feedbackIndex);
        return (feedback.value, feedback.valueDecimals, feedback.tag1, feedback.tag2, feedback.isRevoked);
    }

    /// @notice An empty list means every client, and an empty tag any tag.
    /// @dev Returns clients, feedback indexes, values, decimals, first tags, second tags and revoked statuses.
    function readAllFeedback(
        uint256 agentId,
        address[] memory clientAddresses,
        string memory tag1,
        string memory tag2,
        bool includeRevoked
    )
        external
        view
        returns (
            address[] memory,
            uint64[] memory,
            int128[] memory,
            uint8[] memory,
            string[] memory,
            string[] memory,
            bool[] memory
        )
    {
        Listing memory all = _list(agentId, clientAddresses, tag1, tag2, includeRevoked);
        return (all.clients, all.indexes, all.values, all.valueDecimals, all.tag1s, all.tag2s, all.revoked);
    }

    /// @notice A zero client, a zero index and an empty list of responders each mean all of them.
    function getResponseCount(uint256 agentId, address clientAddress, uint64 feedbackIndex, address[] memory responders)
        external
        view
        returns (uint64 count)
    {
        address[] memory clients = new address[](clientAddress == address(0) ? 0 : 1);
        if (clientAddress != address(0)) clients[0] = clientAddress;
        (Place[] memory places, uint256 found) = _matching(agentId, clients, "", "", true);
        for (uint256 i; i < found; ++i) {
            if (clients.length == 0 || feedbackIndex == 0 || places[i].index == feedbackIndex) {
                count += _responsesTo(agentId, places[i], responders);
            }
        }
    }

    function getClients(uint256 agentId) external view returns (address[] memory) {
        return _clients[agentId];
    }

    function getLastIndex(uint256 agentId, address clientAddress) external view returns (uint64) {
        return _feedback[agentId][clientAddress].length.toUint64();
    }

    function _store(uint256 agentId, int128 value, uint8 valueDecimals, string memory tag1, string memory tag2)
        private
        returns (uint64 index)
    {
        if (valueDecimals > MAX_DECIMALS) revert TooManyDecimals(valueDecimals);
        if (value > MAX_VALUE || value < -MAX_VALUE) revert ValueOutOfRange(value);
        if (getIdentityRegistry.isAuthorizedOrOwner(msg.sender, agentId)) revert SelfFeedback(agentId, msg.sender);
        Feedback[] storage given = _feedback[agentId][msg.sender];
        if (given.length == 0) _clients[agentId].push(msg.sender);
        Feedback storage feedback = given.push();
        (feedback.value, feedback.valueDecimals, feedback.tag1, feedback.tag2) = (value, valueDecimals, tag1, tag2);
        return given.length.toUint64();
    }

    /// @return places Room for all of the clients' feedback; the first `found` entries are the matches.
    function _matching(uint256 agentId, address[] memory clients, string memory tag1, string memory tag2, bool revoked)
        private
        view
        returns (Place[] memory places, uint256 found)
    {
        if (clients.length == 0) clients = _clients[agentId];
        for (uint256 i; i < clients.length; ++i) {
            found += _feedback[agentId][clients[i]].length;
        }
        (places, found) = (new Place[](found), 0);
        for (uint256 i; i < clients.length; ++i) {
            Feedback[] storage given = _feedback[agentId][clients[i]];
            for (uint64 j; j < given.length; ++j) {
                if ((revoked || !given[j].isRevoked) && _fits(given[j].tag1, tag1) && _fits(given[j].tag2, tag2)) {
                    places[found++] = Place({client: clients[i], index: j + 1});
                }
            }
        }
    }

    function _list(uint256 agentId, address[] memory clients, string memory tag1, string memory tag2, bool revoked)
        private
        view
        returns (Listing memory all)
    {
        (Place[] memory places, uint256 n) = _matching(agentId, clients, tag1, tag2, revoked);
        (all.clients, all.indexes, all.revoked) = (new address[](n), new uint64[](n), new bool[](n));
        (all.values, all.valueDecimals) = (new int128[](n), new uint8[](n));
        (all.tag1s, all.tag2s) = (new string[](n), new string[](n));
        for (uint256 i; i < n; ++i) {
            Feedback storage feedback = _existing(agentId, places[i].client, places[i].index);
            all.clients[i] = places[i].client;
            all.indexes[i] = places[i].index;
            all.values[i] = feedback.value;
            all.valueDecimals[i] = feedback.valueDecimals;
            all.tag1s[i] = feedback.tag1;
            all.tag2s[i] = feedback.tag2;
            all.revoked[i] = feedback.isRevoked;
        }
    }

    /// @dev Reverts when the mean does not fit an `int128` at those decimals, rather than wrap.
    function _mean(uint256 agentId, Place[] memory places, uint256 n) private view returns (int128, uint8 decimals) {
        int256 sum = 0;
        uint256[] memory seen = new uint256[](MAX_DECIMALS + 1);
        for (uint256 i; i < n; ++i) {
            Feedback storage feedback = _existing(agentId, places[i].client, places[i].index);
            sum += feedback.value * _scale(feedback.valueDecimals);
            ++seen[feedback.valueDecimals];
        }
        for (uint8 d = 1; d <= MAX_DECIMALS; ++d) {
            if (seen[d] > seen[decimals]) decimals = d;
        }
        return (SafeCast.toInt128(sum / n.toInt256() / _scale(decimals)), decimals);
    }

    function _responsesTo(uint256 agentId, Place memory place, address[] memory responders)
        private
        view
        returns (uint64 count)
    {
        if (responders.length == 0) return _existing(agentId, place.client, place.index).responseCount;
        for (uint256 i; i < responders.length; ++i) {
            count += _responseCounts[_responseKey(agentId, place.client, place.index, responders[i])];
        }
    }

    function _existing(uint256 agentId, address client, uint64 index) private view returns (Feedback storage) {
        Feedback[] storage given = _feedback[agentId][client];
        if (index == 0 || index > given.length) revert UnknownFeedback(agentId, client, index);
        return given[index - 1];
    }

    function _fits(string storage tag, string memory wanted) private pure returns (bool) {
        return bytes(wanted).length == 0 || keccak256(bytes(tag)) == keccak256(bytes(wanted));
    }

    function _scale(uint8 decimals) private pure returns (int256) {
        return int256(10) ** (MAX_DECIMALS - decimals);
    }

    function _responseKey(uint256 agentId, address client, uint64 index, address responder)
        private
        pure
        returns (bytes32)
    {
        return keccak256(abi.encode(agentId, client, index, responder));
    }
}
