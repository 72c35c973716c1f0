task: {family: four_boxes}
