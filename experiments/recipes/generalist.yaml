task: {family: mixed_mdp}
explorer: {general: true, minutes: 60, width: 48}
