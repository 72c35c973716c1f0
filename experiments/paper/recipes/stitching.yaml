task: {family: dark_room_stitching}
