// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {IPriceSource} from "./interfaces/IPriceSource.sol";

/// @notice Accepts prices that M of N fixed reporters have signed. Nobody can change the reporters.
/// @dev A proof is `abi.encode(uint256 observedAt, uint256[] prices, bytes[] signatures)`, with the signatures in
/// ascending order of signer. Each covers the chain, this contract, the market and the round.
contract ReporterQuorum is IPriceSource, EIP712 {
    bytes32 public constant MARK_TYPEHASH =
        keccak256("Mark(address market,uint32 round,uint256 observedAt,uint256[] prices)");

    uint256 public immutable quorum;
    mapping(address account => bool) public isReporter;

    event ReporterAdded(address indexed reporter);

    error InvalidQuorum(uint256 quorum, uint256 reporters);
    error InvalidReporter(address reporter);
    error TooFewSignatures(uint256 count, uint256 quorum);
    error NotReporter(address signer);
    error SignersNotAscending(address signer);

    constructor(address[] memory reporters, uint256 quorum_) EIP712("MettleReporters", "1") {
        if (quorum_ == 0 || quorum_ > reporters.length) revert InvalidQuorum(quorum_, reporters.length);
        quorum = quorum_;
        for (uint256 i; i < reporters.length; ++i) {
            if (reporters[i] == address(0) || isReporter[reporters[i]]) revert InvalidReporter(reporters[i]);
            isReporter[reporters[i]] = true;
            emit ReporterAdded(reporters[i]);
        }
    }

    /// @inheritdoc IPriceSource
    function verify(uint32 round, bytes calldata proof)
        external
        view
        returns (uint256 observedAt, uint256[] memory prices)
    {
        bytes[] memory signatures;
        (observedAt, prices, signatures) = abi.decode(proof, (uint256, uint256[], bytes[]));
        if (signatures.length < quorum) revert TooFewSignatures(signatures.length, quorum);

        bytes32 digest = digestOf(msg.sender, round, observedAt, prices);
        address previous = address(0);
        for (uint256 i; i < signatures.length; ++i) {
            address signer = ECDSA.recover(digest, signatures[i]);
            if (!isReporter[signer]) revert NotReporter(signer);
            if (signer <= previous) revert SignersNotAscending(signer);
            previous = signer;
        }
    }

    /// @notice The EIP-712 digest that a reporter signs.
    function digestOf(address market, uint32 round, uint256 observedAt, uint256[] memory prices)
        public
        view
        returns (bytes32)
    {
        bytes32 pricesHash = keccak256(abi.encodePacked(prices));
        return _hashTypedDataV4(keccak256(abi.encode(MARK_TYPEHASH, market, round, observedAt, pricesHash)));
    }
}
