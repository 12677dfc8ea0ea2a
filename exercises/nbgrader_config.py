"""This folder is an nbgrader course with one assignment, `write_ddpg`. See docs/checking.md."""

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "ddpg"
c.Execute.skip_cells_with_tag = "trains"  # they take minutes, and carry no marks
c.Execute.timeout = 120
