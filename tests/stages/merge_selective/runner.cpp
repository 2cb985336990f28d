// Runs a program with only the kernels in a comma list: runner MODEL, with KERNELS in the environment.
// It passes 1 to 8 as floats and 1, 2 as indices, and prints the first output.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/kernel/operator_registry.h>

namespace executorch::runtime {

// The kernel libraries call this in place of the runtime's own when they are loaded.
Error register_kernels(const Span<const Kernel> kernels) {
  using Register = Error (*)(Span<const Kernel>);
  const auto real = reinterpret_cast<Register>(
      dlsym(RTLD_NEXT, "_ZN10executorch7runtime16register_kernelsENS0_4SpanIKNS0_6KernelEEE"));
  const std::string selected = "," + std::string(std::getenv("KERNELS")) + ",";
  for (const Kernel& kernel : kernels) {
    std::fprintf(stderr, "offered %s\n", kernel.name_);
    if (selected.find("," + std::string(kernel.name_) + ",") != std::string::npos) {
      if (const Error error = real({&kernel, 1}); error != Error::Ok) {
        return error;
      }
    }
  }
  return Error::Ok;
}

} // namespace executorch::runtime

int main(int, char** argv) {
  using namespace executorch::extension;
  std::vector<float> values{1, 2, 3, 4, 5, 6, 7, 8};
  std::vector<int64_t> indices{1, 2};
  const auto x = from_blob(values.data(), {2, 4});
  const auto ids = from_blob(indices.data(), {2}, executorch::aten::ScalarType::Long);
  Module module(argv[1]);
  const auto result = module.forward({x, ids});
  if (!result.ok()) {
    return static_cast<int>(result.error());
  }
  const auto& output = result->at(0).toTensor();
  for (ssize_t index = 0; index < output.numel(); ++index) {
    std::printf("%.9g\n", output.const_data_ptr<float>()[index]);
  }
}
