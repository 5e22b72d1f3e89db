def update_plan(desk, once):
    pass
