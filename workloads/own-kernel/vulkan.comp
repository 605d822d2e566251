#version 450
// One output an invocation, from square tiles in shared memory.

// The manifest's group_size sets these two ids. Every other constant is set by its name.
layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 2) const uint tile = 8;
layout(constant_id = 3) const uint m = 1;
layout(constant_id = 4) const uint n = 1;
layout(constant_id = 5) const uint k = 1;
layout(constant_id = 6) const uint lda = 1;
layout(constant_id = 7) const uint ldb = 1;
layout(constant_id = 8) const uint ldc = 1;

layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };

shared float a_tile[tile * tile], b_tile[tile * tile];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y, batch = gl_WorkGroupID.z;
    uint row = gl_WorkGroupID.x * tile + x, column = gl_WorkGroupID.y * tile + y;
    float sum = 0;
    for (uint start = 0; start < k; start += tile) {
        a_tile[y * tile + x] = row < m && start + y < k ? a[(batch * m + row) * lda + start + y] : 0;
        b_tile[y * tile + x] = column < n && start + x < k ? b[(batch * n + column) * ldb + start + x] : 0;
        barrier();
        for (uint i = 0; i < tile; i++) sum += a_tile[i * tile + x] * b_tile[y * tile + i];
        barrier();
    }
    if (row < m && column < n) c[(batch * n + column) * ldc + row] = sum;
}
