// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Strings} from "@openzeppelin/contracts/utils/Strings.sol";
import {Test} from "forge-std/Test.sol";
import {NamesLib} from "../../../src/libraries/Names.sol";

contract NamesTest is Test {
    function check(bytes calldata name) external pure returns (bool) {
        NamesLib.requireText(name);
        return true;
    }

    function test_RequireText_TakesTheEdgesOfEveryRange() public view {
        assertTrue(this.check(hex"207ec280dfbfe0a080ed9fbfee8080efbfbff0908080f48fbfbf"));
    }

    function test_RequireText_RevertWhen_Malformed() public {
        _refused(hex"411f", 1); // control characters
        _refused(hex"7f", 0);
        _refused(hex"80", 0); // a stray continuation
        _refused(hex"c1bf", 0); // overlong forms
        _refused(hex"e09fbf", 1);
        _refused(hex"f08fbfbf", 1);
        _refused(hex"eda080", 1); // a surrogate
        _refused(hex"f4908080", 1); // past U+10FFFF
        _refused(hex"f5808080", 0);
        _refused(hex"e28222", 2); // a quote inside a character
        _refused(hex"c3c3", 1);
        _refused(hex"41e282", 3); // cut short
    }

    /// @dev The reference is forge's own decoder, which replaces whatever is not UTF-8.
    function testFuzz_RequireText_AgreesWithADecoder(uint8 lead, uint8[3] memory rest, uint8 length) public view {
        bytes memory name = abi.encodePacked(lead | 0xc0);
        for (uint256 i; i < length % 4; ++i) {
            name = abi.encodePacked(name, 0x80 + rest[i] % 0x48);
        }
        (bool accepted,) = address(this).staticcall(abi.encodeCall(this.check, name));
        assertEq(accepted, keccak256(bytes(vm.replace(string(name), "x", "x"))) == keccak256(name));
    }

    function testFuzz_Escape_AgreesWithOpenZeppelin(bytes32 seed) public pure {
        bytes memory alphabet = bytes(unicode"\"\\a/ é");
        bytes memory name = new bytes(uint256(seed) % 33);
        for (uint256 i; i < name.length; ++i) {
            name[i] = alphabet[uint8(seed[i]) % alphabet.length];
        }
        assertEq(bytes(NamesLib.escape(name)), bytes(Strings.escapeJSON(string(name))));
    }

    function _refused(bytes memory name, uint256 position) private {
        vm.expectRevert(abi.encodeWithSelector(NamesLib.NameNotText.selector, position));
        this.check(name);
    }
}
