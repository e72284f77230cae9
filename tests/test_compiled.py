from napari_holotomo.core.compiled import compiler


def test_a_loop_compiles_where_no_folder_can_be_written_to(monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError("Read-only file system")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # by which numba tries a folder

    @compiler()
    def twice(value):
        return 2 * value

    assert twice(4) == 8
    assert twice.stats.cache_path is None
