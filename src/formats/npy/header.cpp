#include "src/formats/npy/header.hpp"

#include <algorithm>
#include <set>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

[[noreturn]] void refuse_npy_header(const std::string& problem) {
  throw Malformed("the .npy header is truncated or damaged: " + problem);
}

/// Reads the little of Python's literal syntax that a header uses.
class LiteralScanner {
 public:
  explicit LiteralScanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("'" + std::string(token) + "'");
  }

  /// Calls `item` for each comma-separated item up to `closing`.
  template <class Item>
  void items(std::string_view closing, const Item& item) {
    while (!accept(closing)) {
      item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t length = rest_.find(quote);
    if (quote == '\0' || length == std::string_view::npos) fail("a string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  Index size() {
    skip_blanks();
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    const std::optional<Index> number = parse_number<Index>(digits);
    if (!number) fail("a size");
    rest_.remove_prefix(digits.size());
    accept("L");  // Python 2's long integers
    return *number;
  }

 private:
  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }
  [[noreturn]] void fail(const std::string& wanted) const {
    refuse_npy_header("expected " + wanted + " at " + excerpt(trim(rest_)));
  }

  std::string_view rest_;
};

void parse_npy_dictionary(std::string_view text, NpyHeader& header) {
  LiteralScanner scanner(text);
  std::set<std::string_view> keys;
  scanner.expect("{");
  scanner.items("}", [&] {
    const std::string_view key = scanner.string();
    if (!keys.insert(key).second) refuse_npy_header(excerpt(key) + " is given twice");
    scanner.expect(":");
    if (key == "descr") {
      const std::string_view code = scanner.accept("[") ? "structured" : scanner.string();
      header.type = parse_npy_type(code);
      if (code.starts_with('>')) header.order = std::endian::big;
    } else if (key == "fortran_order") {
      header.fortran_order = scanner.accept("True");
      if (!header.fortran_order) scanner.expect("False");
    } else if (key == "shape") {
      scanner.expect("(");
      scanner.items(")", [&] { header.shape.push_back(scanner.size()); });
    } else {
      refuse_npy_header("the key " + excerpt(key) + " is unknown");
    }
  });
  if (keys.size() != 3) refuse_npy_header("it lacks 'descr', 'fortran_order' or 'shape'");
}

}  // namespace

SampleType parse_npy_type(std::string_view text) {
  const std::string_view code = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
  const int bits = code.size() == 2 ? 8 * (code[1] - '0') : 0;
  if (code == "b1") return SampleType::integer(false, 1);
  if (bits == 8 || bits == 16 || bits == 32 || bits == 64) {
    if (code[0] == 'u' || code[0] == 'i') return SampleType::integer(code[0] == 'i', bits);
    if (code[0] == 'f' && bits > 8) return SampleType::real(bits);
  }
  throw Malformed("the array's type {} is neither integer nor real; {}", excerpt(text),
                  code.starts_with('O') ? "pickles are never loaded, so save just the numbers"
                                        : "save it as float32");
}

NpyHeader parse_npy_header(std::string_view bytes) {
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < 12) refuse_npy_header("it is too short");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3)
    throw Malformed("it is version {} of .npy, but only versions 1 to 3 are read", version);

  const std::size_t kTextStart = version == 1 ? 10 : 12;
  const std::size_t length = decode_unsigned(bytes.substr(8, kTextStart - 8));
  if (length > std::min(bytes.size(), kMaxNpyHeaderBytes) - kTextStart) {
    refuse_npy_header("it claims to be " + std::to_string(length) + " bytes long");
  }
  NpyHeader header{.data_offset = kTextStart + length};
  parse_npy_dictionary(bytes.substr(kTextStart, length), header);
  return header;
}

std::string format_npy_header(const NpyHeader& header, std::size_t alignment) {
  const char kind = to_string(header.type).front();  // NumPy's letter is the first of its name.
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': (",
                                 header.order == std::endian::big ? '>' : '<', kind,
                                 header.type.bytes(), header.fortran_order ? "True" : "False");
  for (const Index size : header.shape) text += std::to_string(size) + ", ";
  text += "), }";

  constexpr std::size_t kTextStart = 10;
  const std::size_t length = ((kTextStart + text.size()) / alignment + 1) * alignment - kTextStart;
  text.resize(length - 1, ' ');
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(length & 255U) +
         static_cast<char>(length >> 8U) + text + '\n';
}

}  // namespace rldecon::io
