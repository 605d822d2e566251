// Dot products of 16 bytes by 16 bytes, which are signed unless their operand's type is u8.
#extension GL_EXT_integer_dot_product : require

int add_dots(int sum, uvec4 a, uvec4 b) {
    UNROLLED(i, 4) {
        if (A_TYPE == U8 && B_TYPE == U8) sum += int(dotPacked4x8EXT(a[i], b[i]));
        else if (A_TYPE == U8) sum += dotPacked4x8EXT(a[i], int(b[i]));
        else if (B_TYPE == U8) sum += dotPacked4x8EXT(int(a[i]), b[i]);
        else sum += dotPacked4x8EXT(int(a[i]), int(b[i]));
    }
    return sum;
}
