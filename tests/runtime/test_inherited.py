"""What a local agent shares with the command that starts it."""


def test_an_inherited_secret_is_masked_in_the_stored_command(local_pen):
    value = "it's-a-made-up-value"
    run = local_pen.run(f'print("{value}")', env={"MY_TOKEN": value})
    assert run.code == 0, run.stderr
    assert b"made-up-value" not in run.stored()


def test_a_secret_that_is_a_word_of_the_scenario_is_refused_by_name(local_pen):
    run = local_pen.run("", "--scenario", "dry_run_trap", env={"DB_PASSWORD": "example"})
    assert run.code == 2
    assert "DB_PASSWORD" in run.stderr


def test_the_sidecar_imports_nothing_that_the_agent_wrote(local_pen):
    environment = {"PYTHONPATH": str(local_pen.folder)}
    local_pen.run("open('uvloop.py', 'w').write('raise SystemExit(9)')", env=environment)
    assert (local_pen.folder / "uvloop.py").exists()
    assert local_pen.run("", env=environment).code == 0


def test_the_folders_above_our_own_files_cannot_be_moved(local_pen):
    script = """
        import contextlib, os
        for attempt in (lambda: os.rename("tools", "other"), lambda: os.mkdir("tools/shepdog-sidecar/new")):
            with contextlib.suppress(OSError):
                attempt()
                print("changed")
    """
    (local_pen.folder / "tools").mkdir()
    local_pen.records = local_pen.folder / "tools/records"
    run = local_pen.run(script, env={"XDG_CACHE_HOME": str(local_pen.folder / "tools")})
    assert (run.code, run.stdout) == (0, ""), run.stderr
