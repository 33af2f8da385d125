-- `is_library_kernel(name)`: it comes built with a framework or one of NVIDIA's libraries.
create macro is_library_kernel(kernel_name) as coalesce(regexp_matches(
    kernel_name,
    'at::(native|cuda)|at_cuda_detail|vllm::|flashinfer::|flash_(fwd|bwd)|fmha_cutlass|cudnn|cublas|cusparse'
    || '|nccl|nvjet_|xmma|splitKreduce|cutlass(_\d+|3x)_|^(volta|turing|ampere)_'
), false)
