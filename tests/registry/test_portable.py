from torchkiln.registry import Portable


def test_paths_and_addresses_leave_a_message(tmp_path):
    model = tmp_path / "my módels" / "net.py"
    model.parent.mkdir()
    model.touch()
    portable = Portable(lambda path: f"<{path.name}>")
    text = f'<function f at 0x7f00aa11bb22> in File "{model}", line 3; see {model}.'
    text += f" -I{model.parent} id 140234567890123"
    assert (
        portable.text(text) == '<function f> in File "<net.py>", line 3; see <net.py>. -I<my módels> id <id>'
    )


def test_other_slashes_and_numbers_stay():
    text = "`or`/`and`, a / b, x/usr, /no/such/file, https://pytorch.org/usr, mask 0xff, size 1048576"
    assert Portable(lambda path: "?").text(text) == text
