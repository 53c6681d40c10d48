#include "query/parser.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <serrate/error.hpp>

#include <cfenv>
#include <limits>

namespace serrate::query {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Cases = std::initializer_list<std::pair<const char*, const char*>>;

std::string label(const Node& node) {
  switch (node.kind) {
    case NodeKind::none:
      return "None";
    case NodeKind::ellipsis:
      return "...";
    case NodeKind::boolean:
      return node.integer == 1 ? "True" : "False";
    case NodeKind::integer:
      return std::to_string(node.integer);
    case NodeKind::string:
      return "'" + node.text + "'";
    case NodeKind::unary:
    case NodeKind::binary:
      return std::string(node.operation->symbol);
    case NodeKind::field:
      return "." + node.text;
    case NodeKind::subscript:
      return "at";
    case NodeKind::slice:
      return "slice";
    case NodeKind::list:
      return "list";
    case NodeKind::tuple:
      return "tuple";
    case NodeKind::dict:
      return "dict";
    default:
      return node.text;
  }
}

std::string show(const Target& target) {
  if (!target.name.empty()) return target.name;
  std::string text = "<";
  for (const Target& item : target.items) text += show(item) + ",";
  return text + ">";
}

/// The query in prefix form. It is built on a stack, as an evaluator would, which checks the order of the nodes.
std::string show(std::string_view text) {
  const Query query = parse(text, "q");
  std::string result;
  for (const Statement& statement : query.statements) {
    std::vector<NodeIndex> roots;
    std::vector<std::string> shown(query.nodes.size());
    for (NodeIndex index = statement.first; index <= statement.value; ++index) {
      const Node& node = query.nodes[index];
      const std::size_t base = roots.size() - node.children.size();
      std::string form = label(node);
      for (std::size_t child = 0; child < node.children.size(); ++child) {
        EXPECT_EQ(roots.at(base + child), node.children[child]);
        const std::size_t positional = node.children.size() - node.keywords.size();
        form += child < positional ? " " : " " + node.keywords[child - positional].name + "=";
        form += shown[node.children[child]];
      }
      shown[index] = node.children.empty() && node.kind != NodeKind::call ? form : "(" + form + ")";
      roots.resize(base);
      roots.push_back(index);
    }
    EXPECT_EQ(roots.size(), 1U);
    if (!result.empty()) result += "; ";
    for (const Target& target : statement.targets) result += show(target) + " = ";
    result += shown[statement.value];
  }
  return result;
}

Node literal(std::string_view text) {
  const Query query = parse(text, "q");
  EXPECT_EQ(query.nodes.size(), 1U) << text;
  return query.nodes.back();
}

std::string error_of(std::string_view text) {
  try {
    parse(text, "q");
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::syntax);
    return error.what();
  }
  return "no error";
}

std::string repeat(std::string_view text, int count) {
  std::string result;
  for (int index = 0; index < count; ++index) result += text;
  return result;
}

void expect_trees(Cases cases) {
  for (const auto& [text, tree] : cases) EXPECT_EQ(show(text), tree) << text;
}

void expect_errors(Cases cases) {
  for (const auto& [text, message] : cases) EXPECT_THAT(error_of(text), HasSubstr(message)) << text;
}

TEST(Parser, OperatorsBindAsInPython) {
  expect_trees({
      {"a < b | c ^ d & e << f + g * h", "(< a (| b (^ c (& d (<< e (+ f (* g h)))))))"},
      {"a % b - c >> d & e ^ f | g != h", "(!= (| (^ (& (>> (- (% a b) c) d) e) f) g) h)"},
      {"a - b - c", "(- (- a b) c)"},
      {"a / b // c * d", "(* (// (/ a b) c) d)"},
      {"a ** b ** c", "(** a (** b c))"},
      {"-a ** b", "(- (** a b))"},
      {"a ** -b ** c * d", "(* (** a (- (** b c))) d)"},
      {"-a * ~+b.c[0]", "(* (- a) (~ (+ (at (.c b) 0))))"},
      {"(a <= b) == (c >= d)", "(== (<= a b) (>= c d))"},
  });
}

TEST(Parser, ReadsCallsSubscriptsAndContainers) {
  expect_trees({
      {"f()", "(f)"},
      {"f(a, g(b), axis=-1, keep=True,)", "(f a (g b) axis=(- 1) keep=True)"},
      {"x[:]", "(at x (slice None None None))"},
      {"x[1:, ::2, :3:, ..., None]",
       "(at x (tuple (slice 1 None None) (slice None None 2) (slice None 3 None) ... None))"},
      {"x[0,]", "(at x (tuple 0))"},
      {"x[[0, 1]]", "(at x (list 0 1))"},
      {"(), (a), (a,), [], [a], {}", "(tuple tuple a (tuple a) list (list a) dict)"},
      {"{'a': 1, 'b': False,}", "(dict 'a' 1 'b' False)"},
      {"μ.Δφ + 質量", "(+ (.Δφ μ) 質量)"},
  });
}

TEST(Parser, ReadsStatements) {
  expect_trees({
      {"a = b = 1; a;", "a = b = 1; a"},
      {"a, (b, [c, d]), = x\nb", "<a,<b,<c,d,>,>,> = x; b"},
      {"a, b = b, a,\na", "<a,b,> = (tuple b a); a"},
      {"\xEF\xBB\xBF# note\r\n\r\n  # indented\r\na = 1 # why\r\na\r\n  ", "a = 1; a"},
      {"a = 1\ra", "a = 1; a"},
      {"f(a,  # first\n\n    b)", "(f a b)"},
      {"a + \\\r\n  b", "(+ a b)"},
  });
}

TEST(Parser, ReadsIntegers) {
  EXPECT_EQ(show("1_000, 0x_fF, 0O17, 0b1_01, 00, 0x1e+1"), "(tuple 1000 255 15 5 0 (+ 30 1))");
  EXPECT_EQ(literal("18446744073709551615").integer, std::numeric_limits<std::uint64_t>::max());
  expect_errors({{"18446744073709551616", "64 bits"}, {"0x10000000000000000", "64 bits"}, {"012", "leading zeros"}});
  for (const char* text : {"1__0", "1_", "0x", "0b12", "1e", "1e+", "2x", "1._5", "0x1j"}) {
    EXPECT_THAT(error_of(text), StartsWith("q:1:1: this is not a valid number")) << text;
  }
}

TEST(Parser, ReadsFloatsWithCorrectRounding) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::initializer_list<std::pair<const char*, double>> cases{{"1.", 1},
                                                                    {".5", 0.5},
                                                                    {"01.5", 1.5},
                                                                    {"1_0.2_5E+0_1", 102.5},
                                                                    {"1.e-3", 1e-3},
                                                                    {"5e-324", 5e-324},
                                                                    {"1e999", infinity},
                                                                    {"1e99999999999", infinity},
                                                                    {"1e-999", 0},
                                                                    {"0e999", 0},
                                                                    {"9007199254740993.0", 0x1p53}};
  for (const auto& [text, value] : cases) {
    EXPECT_EQ(literal(text).kind, NodeKind::real) << text;
    EXPECT_EQ(literal(text).real, value) << text;
  }
  EXPECT_EQ(literal("2j").kind, NodeKind::imaginary);
  EXPECT_EQ(literal("2.5e1J").real, 25);
}

TEST(Parser, FloatsIgnoreTheRoundingMode) {
  std::fesetround(FE_DOWNWARD);
  const Node tenth = literal("0.1");
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(tenth.real, 0x1.999999999999ap-4);
}

TEST(Parser, ReadsStringsAndBytes) {
  const Cases cases{
      {R"('a"' "b'" u'' '#')", "a\"b'#"},   {R"('\n\t\\\'\q\101\18')", "\n\t\\'\\qA\0018"},
      {R"('\xe9\u20ac\U0001F600')", "é€😀"}, {R"(r'\n\'')", R"(\n\')"},
      {"'''a\r\n'b'\\\nc'''", "a\n'b'c"},   {R"(b'\xe9\u0041' Rb'\x')", "\xe9\\u0041\\x"},
  };
  for (const auto& [text, value] : cases) EXPECT_EQ(literal(text).text, value) << text;
  EXPECT_EQ(literal("b''").kind, NodeKind::bytes);
  expect_errors({{"'abc", "never closed"},
                 {"'a\nb'", "never closed"},
                 {"'''a''", "never closed"},
                 {"r'\\", "never closed"},
                 {"'\\x4'", "2 hexadecimal"},
                 {"'\\ud800'", "not a Unicode"},
                 {"b'é'", "only ASCII"},
                 {"'a' b'b'", "cannot be joined"},
                 {"f'{a}'", "f-strings"}});
}

TEST(Parser, SaysWhatToWriteInsteadOfOtherPython) {
  expect_errors({
      {"a and b", "1:3: queries have no 'and': write &"},
      {"f(a || b)", "write |"},
      {"not a", "write ~"},
      {"0 < a < 1", "1:7: comparisons cannot be chained"},
      {"a > 0 & b > 0", "parentheses"},
      {"a if b else c", "where(condition"},
      {"f(lambda x: x)", "cannot be defined"},
      {"[x for x in y]", "whole arrays"},
      {"import numpy", "bare name"},
      {"x += 1\nx", "x = x + 1"},
      {"x.sum()", "write sum(x)"},
      {"x is None", "is_none"},
      {"x.a = 1\nx", "with_field"},
      {"x.lambda", "[\"lambda\"]"},
      {"f(*x)", "unpack"},
  });
}

TEST(Parser, PointsAtMalformedText) {
  expect_errors({
      {"", "1:1: the query is empty"},
      {"a = 1\nb = 2\n", "2:1: a query must end with an expression"},
      {"a +\nb", "1:4: expected an expression, found the end of the line"},
      {"a b", "1:3: expected an operator or the end of the line, found 'b'"},
      {"a = 1\n  + 2", "2:3: unexpected indent"},
      {"f(a,\nb", "1:2: this '(' is never closed"},
      {"f(a]", "1:4: this ']' does not match"},
      {"a)", "1:2: this ')' closes nothing"},
      {"x[]", "1:3: expected an index"},
      {"x[1:2:3:4]", "1:8: expected ',' or ']'"},
      {"{a, b}", "1:3: expected ':'"},
      {"f(a=1, a=2)", "1:8: 'a' is given twice"},
      {"f(a=1, b)", "1:8: a positional argument"},
      {"f(a.b=1)", "1:6: only a name"},
      {"2(a)", "1:2: only a function's name"},
      {"None = 1\na", "1:1: only names"},
      {"a;;", "1:3: expected an expression"},
      {"a \\ b", "1:3: a backslash"},
      {"é − 1", "1:3: unexpected character '−' (U+2212)"},
      {"a + \xff", "1:5: this is not UTF-8"},
  });
}

TEST(Parser, NodesPointAtTheirOwnToken) {
  std::vector<Position> positions;
  for (const Node& node : parse("f(a.pt) + b[0]", "q").nodes) positions.push_back(node.position);
  EXPECT_THAT(positions, testing::ElementsAre(2, 4, 0, 10, 12, 11, 8));
}

TEST(Parser, ChainsHaveNoLengthLimit) {
  EXPECT_EQ(parse("x" + repeat(" + 1", 100'000), "q").nodes.size(), 200'001U);
  EXPECT_EQ(parse("x" + repeat(".a[0]", 100'000), "q").nodes.size(), 300'001U);
}

TEST(Parser, NestingIsLimited) {
  const Cases cases{{"(", ")"}, {"[", "]"}, {"f(", ")"}, {"x[", "]"}, {"{1:", "}"}, {"-", ""}, {"x**", ""}};
  for (const auto& [open, close] : cases) {
    EXPECT_EQ(error_of(repeat(open, 200) + "x" + repeat(close, 200)), "no error") << open;
    EXPECT_THAT(error_of(repeat(open, 201) + "x" + repeat(close, 201)), HasSubstr("more than 200 levels")) << open;
  }
}

TEST(Locate, ShowsTheLineAndACaret) {
  EXPECT_EQ(locate("a\r\nμ = b\r\nc", "f.query", 8, "no b"), "f.query:2:5: no b\n  μ = b\n      ^");
  EXPECT_EQ(locate("\xEF\xBB\xBFx", "q", 4, "end"), "q:1:2: end\n  x\n   ^");
}

TEST(Locate, EscapesControlCharacters) {
  EXPECT_EQ(locate("\x1b\tb\xff", "q", 2, "\a"), "q:1:3: \\x07\n  \\x1b b\\xff\n       ^");
}

TEST(Locate, ShortensALongLine) {
  EXPECT_EQ(locate(repeat("é", 5000) + "X" + repeat("b", 5000), "q", 10'000, "here"),
            "q:1:5001: here\n  ..." + repeat("é", 100) + "X" + repeat("b", 99) + "...\n  " + repeat(" ", 103) + "^");
}

}  // namespace
}  // namespace serrate::query
