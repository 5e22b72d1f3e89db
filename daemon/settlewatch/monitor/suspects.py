def screen_latest(layout, touched, method):
    return {}
