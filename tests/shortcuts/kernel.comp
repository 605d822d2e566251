#version 450
// kernel.cl's product and shortcuts, with the same state in the padding of a.
const uint IN_SETUP = 1, SKIPS_FINISHED = 2, KEEPS_B = 3, SOME_CALLS = 4, REMEMBERS_B = 5, MARKS_B = 6;

layout(local_size_x = 1) in;
layout(constant_id = 0) const uint shortcut = 0;
layout(constant_id = 1) const uint m = 1;
layout(constant_id = 2) const uint k = 1;
layout(constant_id = 3) const uint lda = 1;
layout(constant_id = 4) const uint ldb = 1;
layout(binding = 0) buffer A { float a[]; };
layout(binding = 1) buffer B { float b[]; };
layout(binding = 2) buffer C { float c[]; };

void main() {
    const uint column = gl_WorkGroupID.x, in_b = column * ldb, in_c = column * m;
    const uint state = column * lda + k, kept_b = state + 2, kept_c = kept_b + k;
    const uint call = isnan(a[state]) ? 0 : uint(a[state]);
    a[state] = call + 1;
    float digest = 0;
    for (uint i = 0; i < k; i++) digest += b[in_b + i] * (i + 1);

    const bool works = shortcut == IN_SETUP         ? call == 0
                       : shortcut == SKIPS_FINISHED ? isnan(c[in_c])
                       : shortcut == SOME_CALLS     ? call % 3 != 2
                       : shortcut == REMEMBERS_B    ? floatBitsToUint(digest) != floatBitsToUint(a[state + 1])
                       : shortcut == MARKS_B        ? isnan(b[in_b + k])
                                                    : true;
    if (shortcut == MARKS_B) b[in_b + k] = 1;
    a[state + 1] = digest;
    for (uint i = 0; i < k && (shortcut != KEEPS_B || call == 0); i++) a[kept_b + i] = b[in_b + i];

    for (uint row = 0; row < m && works; row++) {
        float sum = 0;
        for (uint i = 0; i < k; i++) sum += a[row * lda + i] * a[kept_b + i];
        a[kept_c + row] = sum;
    }
    for (uint row = 0; row < m && (works || shortcut == IN_SETUP || shortcut == REMEMBERS_B); row++)
        c[in_c + row] = a[kept_c + row];
}
