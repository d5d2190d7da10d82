"""Arrays and CSV as people have them. Expected values follow from arithmetic."""

import json
import resource

from harness import DENSE, IDENTITY, ProgramTest, npy, params, symbol

LOGITS = "net --output fc --input "


class Dtypes(ProgramTest):
    def test_converted_for_the_weights(self):
        for dtype, name in [("<f8", "float64"), ("<i8", "int64"), ("<i4", "int32")]:
            self.write("given.npy", npy([1, 2], [1, 2], dtype))
            self.assertEqual(self.data(LOGITS + "given.npy"), [1, 2, -7])
            self.assertIn(f"from {name} to float32", self.call("run " + LOGITS + "given.npy").stderr)

    def test_a_value_that_would_change(self):
        self.write("id.npy", npy([1, 2], [2**24, 2**24 + 1], "<i8"))
        self.refuses("run " + LOGITS + "id.npy", "id.npy", "element 1", "16777217", "float32")
        self.write("id.json", "[[16777216, 16777217]]")
        for batch in ("", " --batch 2"):
            self.refuses("run " + LOGITS + "id.json" + batch, "id.json", "16777217", "float32")
        self.write("id.json", "[[0, 16777217.0]]")
        self.assertEqual(self.data(LOGITS + "id.json")[1], 2**24)
        self.write("far.npy", npy([1, 2], [0.1, 1e300], "<f8"))
        self.refuses("run " + LOGITS + "far.npy", "element 1", "float32")

    def test_without_weights_numpys_defaults_yield_too(self):
        self.write("half.json", symbol("x", ("_div_scalar", "y", [0], {"scalar": 2})))
        for dtype, name in [("<f8", "float64"), ("<i8", "int64")]:
            self.write("given.npy", npy([2], [1, 4], dtype))
            (output,) = self.json("run half.json --input given.npy")["outputs"]
            self.assertEqual((output["dtype"], output["data"]), ("float32", [0.5, 2]))
            (output,) = self.json(f"run half.json --input given.npy --dtype {name}")["outputs"]
            self.assertEqual(output["dtype"], name)
        self.write("id.npy", npy([1], [2**24 + 1], "<i8"))
        self.refuses("run half.json --input id.npy", "16777217", "--dtype would keep it")
        self.write("whole.npy", npy([1], [4], "<i4"))
        self.assertEqual(self.json("run half.json --input whole.npy")["outputs"][0]["dtype"], "int32")

    def test_between_inputs_only_numpys_defaults_yield(self):
        self.write("sum.json", symbol("a", "b", ("elemwise_add", "sum", [0, 1], {})))
        self.write("double.npy", npy([1, 2], [0.5, 1], "<f8"))
        self.write("whole.npy", npy([1, 2], [1, 2], "<i4"))
        self.write("list.json", "[[1, 1]]")
        self.assertEqual(self.data("sum.json --input a=x.npy --input b=double.npy"), [1.5, 3])
        self.refuses("run sum.json --input a=x.npy --input b=whole.npy", "'sum'", "int32", "float32")
        (output,) = self.json("run sum.json --input a=whole.npy --input b=list.json")["outputs"]
        self.assertEqual((output["dtype"], output["data"]), ("int32", [2, 3]))
        self.write("long.npy", npy([1, 2], [1, 1], "<i8"))
        (output,) = self.json("run sum.json --input a=whole.npy --input b=long.npy")["outputs"]
        self.assertEqual((output["dtype"], output["data"]), ("int32", [2, 3]))

    def test_one_input_from_two_files(self):
        self.refuses("run net --input x.npy x.npy", "'data'", "both")


class BatchAxis(ProgramTest):
    def test_added_where_one_position_fits(self):
        self.write("row.npy", npy([2], [1, 2]))
        self.write("row.json", "[1, 2]")
        for name in ("row.npy", "row.json"):
            self.assertEqual(self.data(LOGITS + name), [1, 2, -7])
            self.assertIn("shape 2 becomes 1x2", self.call("run " + LOGITS + name).stderr)
        self.assertEqual(self.call("run " + LOGITS + "x.npy").stderr, "")

    def test_refused_where_several_do(self):
        self.write("turn.json", symbol("x", ("transpose", "t", [0], {"axes": (2, 1, 0)})))
        self.write("m.npy", npy([2, 3], range(6)))
        self.refuses("run turn.json --input m.npy", "1x2x3", "2x1x3", "--shape")
        self.assertEqual(
            self.json("run turn.json --input m.npy --shape 2x1x3")["outputs"][0]["shape"], [3, 1, 2]
        )

    def test_a_shape_that_works_is_kept_unless_another_is_stated(self):
        self.write("same.json", symbol(("null", "x", [], {"__shape__": (8, 3)}), ("_copy", "y", [0], {})))
        self.write("row.npy", npy([3], [1, 2, 3]))
        self.assertEqual(self.json("run same.json --input row.npy")["outputs"][0]["shape"], [3])
        self.assertIn("states 8x3", self.call("run same.json --input row.npy").stderr)
        self.assertEqual(
            self.json("run same.json --input row.npy --shape 1x3")["outputs"][0]["shape"], [1, 3]
        )

    def test_a_guess_does_not_hide_the_error(self):
        self.write("m.npy", npy([2, 3], range(6)))
        self.write("v.npy", npy([3], range(3)))
        self.write("none.npy", npy([0, 2], []))
        self.write("add.json", symbol("x", "add_weight", ("broadcast_add", "add", [0, 1], {})))
        self.write("add.params", params({"add_weight": ([4, 3], [0] * 12)}))
        self.write("pick.json", symbol("x", ("argmax", "pick", [0], {"axis": 0})))
        self.write(
            "pair.json",
            symbol("a", "b", ("dot", "dot", [0, 1], {}), ("softmax", "s", [1], {"axis": 1}), heads=[2, 3]),
        )
        for line, node in [
            ("add.json --input m.npy", "'add'"),  # 2x1x3 would broadcast
            ("pick.json --input none.npy", "'pick'"),  # 1x0x2 would have a row
            ("pair.json --input a=none.npy --input b=v.npy --shape b=3", "node '"),
        ]:
            message = self.call("run " + line, 1).stderr
            self.assertIn(node, message)
            self.assertNotIn("batch axis", message)


class Csv(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("same.json", IDENTITY)

    def read(self, text, options=""):
        self.write("t.csv", text)
        (output,) = self.json("run same.json --input t.csv " + options)["outputs"]
        return output["shape"], output["data"]

    def test_spellings(self):
        for text in [
            "1.5,2\n-3,4e1\n",
            "a,b\r\n1.5,2\r\n-3,40",
            "a,b\r1.5,2\r-3,40\r",
            '\ufeff"a, first","b\nsecond"\n"1.5","2"\n"-3","+40."\n',
            "größe\tb\n1.5\t2\n-3\t40\n".encode("utf-16"),
            "größe;b\n1,5;2\n-3;40,0\n".encode("cp1252"),
            "sep=|\na|b\n1.5|2\n-3|40\n",
            "  1.5   2\n  -3 \t40 \n",
            "# a b\n1.5 2\n-3 40\n",
            "1.5 , 2,\n\n-3,\t40,\n,,\n\n",
            "a,b\r\r\n1.5,2\r\r\n-3,40\r\r\n",
            "#a,b\n1.5,2\n# checked in May 2020\n-3,40\n",
            "NA_Sales,Na\n1.5,2\n-3,40\n",
            "Measurements\n\nTaken in May,\na,b\n1.5,2\n-3,40\n",
            ",0,1\n0,1.5,2\n1,-3,40\n",
            '"1,5",2\n-3,40\n',
        ]:
            with self.subTest(text):
                self.assertEqual(self.read(text), ([2, 2], [1.5, 2, -3, 40]))

    def test_words_and_large_integers(self):
        self.assertEqual(self.read("TRUE,false,NaN,-inf")[1], [1, 0, "NaN", "-Infinity"])
        extremes = [2**63 - 1, -(2**63), 2**53 + 1]
        self.assertEqual(
            self.read(",".join(map(str, extremes)) + ",1e3", "--dtype int64")[1], [*extremes, 1000]
        )

    def test_options_settle_doubts(self):
        self.assertEqual(self.read("0,1\n5,6\n", "--header yes"), ([1, 2], [5, 6]))
        self.assertIn("--header yes", self.call("run same.json --input t.csv").stderr)
        self.assertEqual(self.read("1,250\t2\n", "--decimal ,"), ([1, 2], [1.25, 2]))
        self.assertEqual(self.read("1,5\n", "--separator none"), ([1, 1], [1.5]))

    def test_a_guessed_header_is_noted(self):
        self.write("t.csv", "3D scans\nage,height,2nd\n1,2,3\n")
        line = "run same.json --input t.csv"
        self.assertIn("line 2 is taken for a header", self.call(line).stderr)
        self.assertEqual(self.read("1st,2nd\n5,6\n", "--header yes"), ([1, 2], [5, 6]))
        self.assertEqual(self.call(line + " --header yes").stderr, "")

    def test_a_blank_line_cannot_shift_rows_against_another_file(self):
        self.write("diff.json", symbol("a", "b", ("elemwise_sub", "d", [0, 1], {})))
        self.write("a.csv", "10,20\n\n50,60\n")
        self.write("b.csv", "1,2\n3,4\n\n")
        line = "diff.json --input a=a.csv --input b=b.csv"
        self.refuses("run " + line, "a.csv, line 2", "blank")
        self.write("b.csv", "1,2\n3,4\n5,6\n")
        self.assertEqual(self.data(line + " --skip-bad"), [9, 18, 45, 54])
        self.write("t.csv", "a,b\n10,1\n\n30,2\n")
        self.assertEqual(self.data("diff.json --input t.csv"), [9, 28])

    def test_columns_in_the_order_asked_for(self):
        text = "Report\nid,b,a,remark\nx7,2,1,fine\nx8,4,3,\n"
        self.assertEqual(self.read(text, "--columns a,B"), ([2, 2], [1, 2, 3, 4]))
        self.assertEqual(self.read(text, "--columns 3,2-3")[1], [1, 2, 1, 3, 4, 3])
        self.refuses("run same.json --input t.csv --columns remakr", "no column", "did you mean 'remark'?")
        self.assertEqual(self.read("cat,1,2\ndog,3,4\n", "--columns 2-"), ([2, 2], [1, 2, 3, 4]))
        self.assertEqual(self.read("#1001,1,2\n#x,3,4\n", "--columns 2-"), ([2, 2], [1, 2, 3, 4]))
        self.refuses("run same.json --input t.csv --columns 4", "no column '4' among its 3")

    def test_a_bad_line_is_named(self):
        for text, *parts in [
            ("a,b\n1,2\n3,x\n", "line 3, column 2", "'x'"),
            ("1,x\n3,4\n", "line 1, column 2", "'x'"),
            ('"a\nb",c\n\n1,2\n3\n', "line 5", "1 values, and not 2"),
            ("1,2\n3,4,5\n", "line 2", "3 values"),
            ("a,b\n1,\n", "line 2, column 2", "empty"),
            ("a,b\nNA,NA\n1,2\n", "line 2", "'NA'"),
            ("a\nNA\n1\n", "line 2", "not a number"),
            ("1\n#N/A\n", "line 2", "#N/A"),
            ("NA,NA,NA\n1,2,3\n", "line 1", "'NA'", "--header yes"),
            ("null,?,\n1,2\n", "line 1", "'null'"),
            ("#DIV/0!,#N/A\n1,2\n", "line 1", "#DIV/0!"),
            ("lost,lost\n1,2\n", "line 1", "'lost'"),
            ("NA\n1\n", "line 1", "'NA'"),
            ("1O,2x\n1,2\n", "line 1", "'1O'", "--header yes"),
            ("-.5x\n1\n", "line 1", "'-.5x'", "--header yes"),
            ('""\n1\n', "line 1", "empty"),
            ('a\n1\n""\n', "line 3", "empty"),
            ("a,b,c\n,,\n1,2,3\n", "line 2", "empty"),
            (",,\n1,2,3\n", "line 1", "empty"),
            ("a\n1\n\n2\n", "line 3", "empty"),
            ("1,2,3\n#1002,5,6\n", "line 2", "'#1002'"),
            ("#1002,5,6\n1,2,3\n", "line 1", "'#1002'"),
            ("1\n#2\n", "line 2", "'#2'"),
            ("1,2\n# 3,4\n", "line 2", "'# 3'"),
            ("12%,5%\n1,2\n", "line 1", "'12%'"),
            ("1,250\t2\n", "'1,250'", "--decimal"),
            ("1.250,5;2\n", "grouped"),
            ("1,5;2\n1.250;3\n", "line 2", "decimal mark"),
            ("16777217,1\n", "16777217", "float32"),
            ("1e39,1\n", "1e39", "float32"),
            ('1,2\n3,"4\n', "line 2", "quote"),
            ("a,b\n", "no rows"),
            ("", "no rows"),
            ("1,2\n".encode("utf-16") + b"\0\xd8x\0", "cannot read"),
            ("<html>", "web page"),
        ]:
            with self.subTest(text):
                self.write("t.csv", text)
                self.refuses("run same.json --input t.csv", "t.csv", *parts)

    def test_rows_take_the_inputs_shape(self):
        self.assertEqual(self.read("1,2,3,4\n5,6,7,8\n", "--shape 1x1x2x2")[0], [2, 1, 2, 2])
        self.refuses("run net --input t.csv", "t.csv", "4 values")

    def test_columns_feed_inputs_by_name(self):
        self.write("diff.json", symbol("a", "b", ("elemwise_sub", "d", [0, 1], {})))
        self.write("t.csv", "note,b,a\nx,1,10\ny,2,30\n")
        self.assertEqual(self.data("diff.json --input t.csv"), [9, 28])
        self.write("t.csv", "Title\na,b,a\n1,2,3\n")
        self.refuses("run diff.json --input t.csv", "line 2", "two columns are named 'a'")
        self.write("t.csv", "1,2\n")
        self.refuses("run diff.json --input t.csv", "must be named")

    def test_more_columns_than_files_may_be_open(self):
        names = [f"c{i}" for i in range(200)]
        self.prepare_process = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        join = ("Concat", "all", range(200), {"dim": 1, "num_args": 200})
        self.write("wide.json", symbol(*names, join))
        lines = [names[::-1], range(199, -1, -1), range(399, 199, -1), range(599, 399, -1)]
        self.write("t.csv", "".join(",".join(map(str, line)) + "\n" for line in lines))
        for batch in ("", " --batch 2"):
            self.assertEqual(self.data("wide.json --input t.csv" + batch), list(range(600)))

    def test_strings(self):
        words = {"name": "word", "op": "Placeholder", "attr": {"dtype": {"type": "DT_STRING"}}}
        self.write(
            "words.json", json.dumps({"node": [words, {"name": "y", "op": "Identity", "input": ["word"]}]})
        )
        self.write("t.csv", 'id,word\n1,"a, ""b"""\n2,""\n3,é\n')
        self.assertEqual(self.data("words.json --input t.csv"), ['a, "b"', "", "é"])
        self.assertEqual(self.data("words.json --input t.csv --batch 2"), ['a, "b"', "", "é"])
        self.assertEqual(
            self.call("run words.json --input t.csv --batch 2").stdout, 'y:0\n"a, ""b"""\n""\né\n'
        )
        self.call("run words.json --input t.csv --save y.npy")
        self.call("run words.json --input t.csv --expect y.npy")
        self.write("t.csv", "ant\n\n#bee\n\n")
        self.assertEqual(self.data("words.json --input t.csv"), ["ant", "", "#bee"])
        texts = ["=1+1", "@SUM(1)", "-2+3", "+a", " =1", "\t1", "'=1", "a;=1", "it's", "1-1"]
        self.write("texts.json", json.dumps(texts))
        self.assertEqual(
            self.call("run words.json --input texts.json --batch 4").stdout.splitlines()[1:],
            ["'=1+1", "'@SUM(1)", "'-2+3", "'+a", '"\' =1"', '"\'\t1"', "''=1", '"a;=1"', "it's", "1-1"],
        )
        self.write("t.csv", "ant\nbee\ncat\n")
        self.assertIn('"ant"  "bee"  "cat"', self.call("run words.json --input t.csv").stdout)
        self.assertIn(
            "element 0 is 'ant'", self.call("run words.json --input t.csv --expect y.npy", 1).stderr
        )

    def test_made_up_weights_follow_the_file(self):
        self.write("t.csv", "0,0,0,0,0\n")
        self.write("bare.json", DENSE)
        self.assertEqual(len(self.data("bare.json --input t.csv --random-weights 1")), 3)
        self.write("net-0001.params", params({"fc_bias": ([3], [4, 5, 6])}))
        self.assertEqual(self.data(LOGITS + "t.csv --random-weights 1 --shape 1x5"), [4, 5, 6])
