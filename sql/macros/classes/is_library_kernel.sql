-- `is_library_kernel(name)`: it comes built with a framework or one of NVIDIA's libraries.
create macro is_library_kernel(kernel_name) as coalesce(regexp_matches(
    kernel_name,
    '\b(at::(native|cuda)|at_cuda_detail|vllm|flashinfer|pytorch_flash|cudnn|cublasLt|cusparse)::'
    || '|\b(flash_(fwd|bwd)|fmha_cutlass|cudnn_|cublas[A-Z]|nccl(Dev)?Kernel|nvjet_|sm\d+_xmma_|cutlass(_\d+|3x)_)'
    || '|\b((volta|turing|ampere)_\w*(gemm|cudnn)|gem(v2[NT]|mSN_[NT]{2}|mk1)_kernel|splitKreduce_kernel|(regular|vector)_fft)'
), false)
