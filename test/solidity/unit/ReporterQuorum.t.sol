// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {ReporterQuorum} from "../../../src/ReporterQuorum.sol";
import {UnitTest} from "../utils/UnitTest.sol";

contract ReporterQuorumTest is UnitTest {
    // These keys' addresses ascend.
    uint256 private constant LOW = 2;
    uint256 private constant MIDDLE = 3;
    uint256 private constant HIGH = 1;
    ReporterQuorum private source;

    function setUp() public override {
        address[] memory reporters = new address[](3);
        (reporters[0], reporters[1], reporters[2]) = (vm.addr(HIGH), vm.addr(LOW), vm.addr(MIDDLE));
        source = _quorum(reporters, 2);
    }

    function test_Constructor_RevertWhen_QuorumUnreachable() public {
        _expect(ReporterQuorum.InvalidQuorum.selector, abi.encode(0, 1));
        _quorum(_list(owner), 0);
        _expect(ReporterQuorum.InvalidQuorum.selector, abi.encode(2, 1));
        _quorum(_list(owner), 2);
    }

    function test_Constructor_RevertWhen_ReporterZeroOrRepeated() public {
        _expect(ReporterQuorum.InvalidReporter.selector, abi.encode(0));
        _quorum(_list(address(0)), 1);
        _expect(ReporterQuorum.InvalidReporter.selector, abi.encode(owner));
        _quorum(_list(owner, owner), 1);
    }

    function test_Digest_IsEip712() public view {
        bytes32 domain = keccak256(
            abi.encode(
                keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"),
                keccak256("MettleReporters"),
                keccak256("1"),
                block.chainid,
                source
            )
        );
        bytes32 typeHash = keccak256("Mark(address market,uint32 round,uint256 observedAt,uint256[] prices)");
        bytes32 message = keccak256(abi.encode(typeHash, owner, 7, 99, keccak256(abi.encodePacked(prices))));
        assertEq(source.digestOf(owner, 7, 99, prices), keccak256(abi.encodePacked("\x19\x01", domain, message)));
    }

    function test_Verify_TakesAnyQuorum() public view {
        (uint256 observedAt, uint256[] memory vouched) = source.verify(7, _signed(LOW, HIGH));
        assertEq(observedAt, 99);
        assertEq(vouched, prices);
        (observedAt,) = source.verify(7, _signed(MIDDLE, HIGH));
        assertEq(observedAt, 99);
    }

    function test_Verify_RevertWhen_TooFewSignatures() public {
        _expect(ReporterQuorum.TooFewSignatures.selector, abi.encode(1, 2));
        source.verify(7, abi.encode(99, prices, new bytes[](1)));
    }

    function test_Verify_RevertWhen_SignatureMalformed() public {
        _expect(ECDSA.ECDSAInvalidSignatureLength.selector, abi.encode(0));
        source.verify(7, abi.encode(99, prices, new bytes[](2)));
    }

    function test_Verify_RevertWhen_SignerUnknown() public {
        _refused(_signed(LOW, 9), ReporterQuorum.NotReporter.selector, 9);
    }

    function test_Verify_RevertWhen_SignersRepeatOrDescend() public {
        _refused(_signed(LOW, LOW), ReporterQuorum.SignersNotAscending.selector, LOW);
        _refused(_signed(HIGH, LOW), ReporterQuorum.SignersNotAscending.selector, LOW);
    }

    function test_Verify_RevertWhen_SignedForAnotherRoundOrMarket() public {
        bytes memory proof = _signed(LOW, HIGH);
        vm.expectPartialRevert(ReporterQuorum.NotReporter.selector);
        source.verify(8, proof);
        vm.prank(stranger);
        vm.expectPartialRevert(ReporterQuorum.NotReporter.selector);
        source.verify(7, proof);
    }

    function _quorum(address[] memory reporters, uint256 quorum) private returns (ReporterQuorum) {
        return ReporterQuorum(this.deploy("ReporterQuorum.sol", abi.encode(reporters, quorum)));
    }

    function _signed(uint256 firstKey, uint256 secondKey) private view returns (bytes memory) {
        bytes32 digest = source.digestOf(address(this), 7, 99, prices);
        bytes[] memory signatures = new bytes[](2);
        (signatures[0], signatures[1]) = (_sign(firstKey, digest), _sign(secondKey, digest));
        return abi.encode(99, prices, signatures);
    }

    function _refused(bytes memory proof, bytes4 selector, uint256 key) private {
        _expect(selector, abi.encode(vm.addr(key)));
        source.verify(7, proof);
    }
}
