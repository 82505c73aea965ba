def apply(action):
    global setting
    setting = action


def measure():
    return 2 + abs(setting - 45) / 8
