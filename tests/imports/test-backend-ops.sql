CREATE TABLE IF NOT EXISTS test_backend_ops (
  test_time TEXT,
  op_name TEXT
);

INSERT INTO test_backend_ops (test_time, build_commit, backend_name, op_name, op_params, test_mode, supported, passed, error_message, time_us, flops, n_runs, device_description) VALUES ('2026-03-01T10:00:00Z', 'abc1234', 'CPU', 'ADD', 'type=f32,ne=[8,1,1,1]', 'perf', '1', '1', '', '1.000000', '0.000000', '100', '');
INSERT INTO test_backend_ops (test_time, build_commit, backend_name, op_name, op_params, test_mode, supported, passed, error_message, time_us, flops, n_runs, device_description) VALUES ('2026-03-01T10:00:00Z', 'abc1234', 'CPU', 'MUL_MAT', 'type_a=q4_0,type_b=f32,m=64,n=8,k=256,bs=[2,1],nr=[3,1],per=[0,1,2,3],k_v=320,o=1', 'perf', '1', '1', '', '30.000000', '0.000000', '100', '');
INSERT INTO test_backend_ops (test_time, build_commit, backend_name, op_name, op_params, test_mode, supported, passed, error_message, time_us, flops, n_runs, device_description) VALUES ('2026-03-01T10:00:00Z', 'abc1234', 'CPU', 'MUL_MAT', 'type_a=q4_0,type_b=f32,m=64,n=8,k=256,bs=[2,1],nr=[3,1],per=[0,1,2,3],k_v=320,o=1', 'perf', '1', '1', '', '30.000000', '0.000000', '100', '');
INSERT INTO test_backend_ops (test_time, build_commit, backend_name, op_name, op_params, test_mode, supported, passed, error_message, time_us, flops, n_runs, device_description) VALUES ('2026-03-01T10:00:00Z', 'abc1234', 'CPU', 'MUL_MAT_ID', 'type_a=q2_0,type_b=f32,n_mats=8,n_used=2,b=1,m=32,n=4,k=256', 'perf', '1', '1', '', '20.000000', '0.000000', '100', 'Some Card');
INSERT INTO test_backend_ops (test_time, build_commit, backend_name, op_name, op_params, test_mode, supported, passed, error_message, time_us, flops, n_runs, device_description) VALUES ('2026-03-01T10:00:00Z', 'abc1234', 'CPU', 'MUL_MAT', 'type_a=bf16,type_b=f32,m=16,n=1,k=32,bs=[1,1],nr=[1,1]', 'perf', '0', '0', 'not supported', '0.000000', '0.000000', '100', '');
