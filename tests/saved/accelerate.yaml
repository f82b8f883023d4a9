compute_environment: LOCAL_MACHINE
distributed_type: FSDP
mixed_precision: bf16
num_machines: 2
num_processes: 16
machine_rank: 0
main_process_ip: '127.0.0.1'
main_process_port: 29500
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: SHARDED_STATE_DICT
  fsdp_offload_params: false
# parameters: unknown (the file names no model; give its config.json by --config)
# global_batch_size: unknown (the batch is in the trainer's file)
# devices: 16
