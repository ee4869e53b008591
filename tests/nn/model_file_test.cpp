#include "nn/model_file.h"

#include <fstream>

#include "tests/autograd/expect.h"
#include "tests/scratch_folder.h"

namespace tailgrad {
namespace {

using testing::HasSubstr;

constexpr ModelFormat kFormat{"test model", 2};

TensorFile sample() {
  return {{{"a.weight", Tensor::from({1, -2, 0.1}, {3, 1})},
           {"b", Tensor::from({0.1}, {}, kDouble)},
           {"empty", Tensor::zeros({0, 4})}},
          {{"names", "café \"x\"\n"}}};
}

std::string with_header(const std::string& header, const std::string& values = "") {
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size());
  return length + header + values;
}

struct ModelFile : testing::Test {
  // Why these bytes cannot be loaded. The message must be one line that starts with the path.
  std::string cause(const std::string& bytes) const {
    std::ofstream(path, std::ios::binary) << bytes;
    const std::string message = error_of([&] { load_model(path, kFormat); });
    EXPECT_THAT(message, testing::StartsWith(path + ": "));
    EXPECT_EQ(message.find('\n'), std::string::npos);
    return message.substr(std::min(message.size(), path.size() + 2));
  }
  std::string saved(const ModelFormat& format = kFormat) const {
    save_model(path, format, sample());
    return read_file(path);
  }

  ScratchFolder folder;
  std::string path = folder / "model.safetensors";
};

TEST_F(ModelFile, HasTheSafetensorsLayout) {
  save_safetensors(path, {{{"w", Tensor::from({1, -2}, {2})}}, {{"k", "v"}}});
  EXPECT_EQ(read_file(path),
            with_header(R"({"__metadata__":{"k":"v"},"w":{"data_offsets":[0,8],"dtype":"F32","shape":[2]}} )",
                        std::string("\0\0\x80\x3f\0\0\0\xc0", 8)));
}

TEST_F(ModelFile, LoadsWhatWasSavedAndSavesTheSameBytes) {
  const std::string bytes = saved();
  const TensorFile file = load_model(path, kFormat);
  EXPECT_EQ(file.metadata, sample().metadata);
  ASSERT_EQ(file.tensors.size(), 3);
  for (const auto& [name, tensor] : sample().tensors) {
    EXPECT_EQ(file.tensors.at(name).shape(), tensor.shape());
    EXPECT_TRUE(holds(file.tensors.at(name), tensor.to_vector<double>(), 0));
  }
  save_model(path, kFormat, file);
  EXPECT_EQ(read_file(path), bytes);
}

TEST_F(ModelFile, EveryCutAndEveryChangedValueIsRefused) {
  const std::string bytes = saved();
  EXPECT_EQ(cause(""), "the file is empty");
  for (size_t size = 1; size < bytes.size(); ++size)
    EXPECT_THAT(cause(bytes.substr(0, size)), HasSubstr("cut off"));
  for (size_t place = 0; place < bytes.size(); ++place) {
    std::string damaged = bytes;
    damaged[place] ^= 1;
    EXPECT_NE(cause(damaged), "") << place;
  }
  EXPECT_THAT(cause(bytes + "x"), HasSubstr("goes on after its last tensor"));
}

TEST_F(ModelFile, OtherFilesAreRefusedWithTheirCause) {
  EXPECT_THAT(error_of([&] { load_model(path, kFormat); }), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { load_model(folder.path(), kFormat); }), HasSubstr("Is a directory"));
  EXPECT_EQ(cause("trace_id,span_id\n1,2\n"), "not a safetensors file");
  EXPECT_EQ(cause(R"({"data":{"traces":[]}})"), "not a safetensors file");
  EXPECT_EQ(cause(with_header("{}")), "a safetensors file, but not a test model");
  EXPECT_EQ(cause(saved({"other model", 2})), "a safetensors file, but not a test model");
  EXPECT_THAT(cause(saved({"test model", 3})),
              HasSubstr("version 3, but this program reads version 2; it needs a newer"));
  const auto with_tensor = [&](const std::string& fields) {
    return cause(with_header("{\"w\":{" + fields + "}}", "1234"));
  };
  EXPECT_THAT(with_tensor(R"("dtype":"F16","shape":[2],"data_offsets":[0,4])"),
              HasSubstr("only F32 and F64"));
  EXPECT_THAT(with_tensor(R"("dtype":"F32","shape":[2],"data_offsets":[0,4])"), HasSubstr("disagree"));
  EXPECT_THAT(with_tensor(R"("dtype":"F32","shape":[-1],"data_offsets":[0,4])"), HasSubstr("negative"));
  EXPECT_THAT(with_tensor(R"("dtype":"F32","shape":[1000000000000],"data_offsets":[0,4000000000000])"),
              HasSubstr("cut off"));
  EXPECT_THAT(with_tensor(R"("dtype":"F32")"), HasSubstr("header is not valid"));
}

TEST_F(ModelFile, AFailedSaveLeavesTheOldFile) {
  const std::string bytes = saved();
  EXPECT_THAT(error_of([&] { save_model(path, kFormat, {{}, {{"name", "\xff"}}}); }), HasSubstr("UTF-8"));
  EXPECT_THAT(error_of([&] { save_model(path, kFormat, {{}, {{"format", "x"}}}); }), HasSubstr("reserved"));
  EXPECT_EQ(read_file(path), bytes);
}

}  // namespace
}  // namespace tailgrad
