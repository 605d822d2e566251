#version 450
// A user's kernel that takes all the later fields, with a workgroup for each output.
layout(local_size_x = 1) in;
layout(constant_id = 0) const uint m = 1;
layout(constant_id = 1) const uint k = 1;
layout(constant_id = 2) const uint batch = 1;
layout(constant_id = 3) const uint a_batch = 1;
layout(constant_id = 4) const uint experts = 1;
layout(constant_id = 5) const uint b_columns = 1;
layout(constant_id = 6) const uint c_columns = 1;
layout(constant_id = 7) const bool has_bias = false;
layout(constant_id = 8) const uint activation = 0;

layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(binding = 3) readonly buffer Ids { int ids[]; };
layout(binding = 3) readonly buffer DenseBias { float dense_bias[]; };
layout(binding = 4) readonly buffer Bias { float bias[]; };

void main() {
    uint row = gl_WorkGroupID.x, column = gl_WorkGroupID.z * c_columns + gl_WorkGroupID.y;
    int matrix = experts > 0 ? ids[column] : int(gl_WorkGroupID.z / (batch / a_batch));
    float sum = 0;
    if (matrix >= 0) {
        for (uint i = 0; i < k; i++) sum += a[(matrix * m + row) * k + i] * b[column / (c_columns / b_columns) * k + i];
        if (has_bias) sum += experts > 0 ? bias[matrix * m + row] : dense_bias[row];
    }
    c[column * m + row] = activation == 1 ? max(sum, 0) : sum;
}
